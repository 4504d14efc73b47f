package cli

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/cli/show"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// caSecret is where Rancher's chart takes a private CA from.
const caSecret = "tls-ca"

// unloadedChange finds a change that has not reached Rancher's settings yet. Rancher copies its variables and its CA into
// them only as it starts. Why is empty if there is none, or if the user may not read Rancher's Deployment.
func unloadedChange(ctx context.Context, live client.Reader, server rancher.Server) show.NotDone {
	deployment, found := read.Get[appsv1.Deployment](ctx, live, rancher.Namespace, "rancher").Found()
	if !found {
		return show.NotDone{}
	}
	if podutil.Rolling(deployment) {
		return show.NotDone{Why: "its rollout is in progress", Remedy: "Follow it: kubectl -n cattle-system rollout status deployment/rancher"}
	}
	mounted := func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == caSecret }
	if !slices.ContainsFunc(deployment.Spec.Template.Spec.Volumes, mounted) {
		return show.NotDone{}
	}
	secret, found := read.Get[corev1.Secret](ctx, live, rancher.Namespace, caSecret).Found()
	if found && !slices.Equal(strings.Fields(string(secret.Data["cacerts.pem"])), strings.Fields(server.CACerts)) {
		return show.NotDone{
			Why:    "the setting cacerts differs from Secret cattle-system/" + caSecret,
			Remedy: "Restart Rancher: kubectl -n cattle-system rollout restart deployment/rancher",
		}
	}
	return show.NotDone{}
}
