package kube

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"os"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	// AdminUser is the user of a Server's own clients, and so of the lab and its stand-ins.
	AdminUser = "lab"
	// Masters is the group that may do anything. Outside it, RBAC decides.
	Masters = "system:masters"

	controllerUser = "system:kube-controller-manager"
)

// CertConfig returns a configuration with a new client certificate.
func (s *Server) CertConfig(user string, groups ...string) *rest.Config {
	config, pair := s.anonymous(), s.ca.Client(user, groups...)
	config.CertData, config.KeyData = pair.Cert, pair.Key
	return config
}

// TokenConfig returns a configuration with a new bearer token. Earlier tokens stay valid until revoked.
func (s *Server) TokenConfig(user string, groups ...string) *rest.Config {
	config := s.anonymous()
	config.BearerToken = rand.Text()
	s.tokens.Store(config.BearerToken, authenticationv1.UserInfo{Username: user, Groups: groups})
	return config
}

// ServiceAccountConfig returns a configuration with the identity, and so the rights, of a ServiceAccount.
func (s *Server) ServiceAccountConfig(namespace, name string) *rest.Config {
	return s.CertConfig(ServiceAccountUser(namespace, name), "system:serviceaccounts", "system:serviceaccounts:"+namespace)
}

// ServiceAccountUser is a ServiceAccount's name in the audit log.
func ServiceAccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// RevokeToken returns once the server answers the token with 401. That takes up to ten seconds
// for a token in use, because kube-apiserver remembers a good token for that long.
func (s *Server) RevokeToken(ctx context.Context, token string) error {
	s.tokens.Delete(token)
	config := s.anonymous()
	config.BearerToken = token
	probe, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return apierrors.IsUnauthorized(probe.RESTClient().Get().AbsPath(probePath).Do(ctx).Error()), nil
	})
}

// KubeconfigFile writes a configuration to a new file in Dir and returns its path.
func (s *Server) KubeconfigFile(config *rest.Config) (string, error) {
	path := s.path(rand.Text()[:8] + ".kubeconfig")
	return path, os.WriteFile(path, Kubeconfig(config), 0o600)
}

// Kubeconfig renders a configuration's address, CA and inline credentials.
func Kubeconfig(config *rest.Config) []byte {
	data, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "lab",
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"lab": {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken,
		}},
	})
	utilruntime.Must(err) // These plain fields always encode.
	return data
}

func (s *Server) anonymous() *rest.Config {
	return &rest.Config{
		Host: s.URL(), QPS: -1, WarningHandler: rest.NoWarnings{}, TLSClientConfig: rest.TLSClientConfig{CAData: s.ca.Cert},
	}
}

// tokenReviewer is the server's authentication webhook.
func (s *Server) tokenReviewer() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review authenticationv1.TokenReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if user, ok := s.tokens.Load(review.Spec.Token); ok {
			review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: user.(authenticationv1.UserInfo)}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // The API server retries.
	})
}
