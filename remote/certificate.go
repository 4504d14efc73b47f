package remote

import (
	"crypto/tls"
	"os"

	"k8s.io/client-go/rest"

	"github.com/remora/remora/internal/certificate"
)

// clientCertificate gives nil for a kubeconfig without one that can be used.
func clientCertificate(config *rest.Config) *certificate.Life {
	inlineOrFile := func(data []byte, path string) []byte {
		if len(data) == 0 && path != "" {
			data, _ = os.ReadFile(path) // The transport reports a file that cannot be read.
		}
		return data
	}
	pair, err := tls.X509KeyPair(inlineOrFile(config.CertData, config.CertFile), inlineOrFile(config.KeyData, config.KeyFile))
	if err != nil {
		return nil
	}
	return new(certificate.LifeOf(pair.Leaf))
}

// ClientCertificate is nil unless the kubeconfig has one.
func (c *Child) ClientCertificate() *certificate.Life { return c.credential.certificate }
