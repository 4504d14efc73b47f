package model

import (
	"context"

	"github.com/remora/remora/internal/certificate"
	"github.com/remora/remora/internal/rancher"
)

// The model has no TLS.

func (connection) ClientCertificate() *certificate.Life { return nil }

func (web) Certificates(context.Context, rancher.Server, bool) rancher.Certificates {
	return rancher.Certificates{}
}
