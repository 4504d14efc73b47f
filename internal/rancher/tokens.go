package rancher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/read"
)

// TokenSecretPrefix starts the name of each Secret that holds a registration token.
const TokenSecretPrefix = "crt-token-"

// Tokens reads registration tokens in both of their forms.
type Tokens struct {
	Live client.Reader

	mu      sync.Mutex
	owners  map[string]string
	secrets tokenSecrets
	scanned time.Time
}

// ForRepair returns the token to give to an agent: `system` where it exists, because that is
// the one whose rotation makes Rancher redeploy. from may be a cache: Secrets are read live anyway.
func (t *Tokens) ForRepair(ctx context.Context, from client.Reader, id string) (string, error) {
	var current string
	err := t.visit(ctx, from, id, func(value, _ string) bool {
		current = value
		return value != ""
	})
	if current == "" {
		return "", cmp.Or(err, fmt.Errorf("namespace %s has no registration token with a value yet", id))
	}
	return current, nil
}

// Owner returns the Rancher cluster that accepts the token, or "" if none does. It reads live, since a
// token that a cache has yet to hear of is not a stale one. To spare a fleet one search each, the
// answer "" or another cluster may rest on a search made since notBefore.
func (t *Tokens) Owner(ctx context.Context, id, token string, notBefore time.Time) (string, error) {
	var accepted, anyValue bool
	err := t.visit(ctx, t.Live, id, func(current, previous string) bool {
		anyValue = anyValue || current != ""
		accepted = token != "" && (token == current || token == previous)
		return accepted
	})
	switch {
	case accepted:
		return id, nil
	case err != nil:
		return "", err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	// An old search that gives the token to this very cluster has just been proved wrong.
	if t.owners == nil || t.scanned.Before(notBefore) || t.owners[token] == id {
		started := time.Now()
		if t.owners, err = t.scan(ctx); err != nil {
			return "", err
		}
		t.scanned = started
	}
	if t.owners[token] == "" && !anyValue {
		return "", ErrNoTokens
	}
	return t.owners[token], nil
}

// ErrNoTokens says that a Rancher cluster has no token to compare with.
var ErrNoTokens = errors.New("the Rancher cluster has no registration token with a value")

// visit calls done with each of a cluster's tokens, best first, until it returns true.
func (t *Tokens) visit(ctx context.Context, from client.Reader, id string, done func(current, previous string) bool) error {
	list := read.List[rancherv3.ClusterRegistrationTokenList](ctx, from, client.InNamespace(id))
	tokens, ok := list.Found()
	if !ok {
		return list.Err()
	}
	rank := func(token rancherv3.ClusterRegistrationToken) int {
		return -slices.Index([]string{id, "default-token", "system"}, token.Name)
	}
	slices.SortFunc(tokens.Items, func(a, b rancherv3.ClusterRegistrationToken) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.Name, b.Name))
	})
	for _, token := range tokens.Items {
		// spec.clusterName picks the cluster that the agent joins, wherever the token lives.
		if token.DeletionTimestamp != nil || cmp.Or(token.Spec.ClusterName, id) != id {
			continue
		}
		current, previous := token.Status.Token, ""
		if token.Status.TokenSecretName != "" {
			result := read.Get[corev1.Secret](ctx, t.Live, id, token.Status.TokenSecretName)
			if err := result.Err(); err != nil {
				return err
			}
			if secret, ok := result.Found(); ok {
				current, previous = tokenValues(secret)
			}
		}
		if done(current, previous) {
			break
		}
	}
	return nil
}

func tokenValues(secret *corev1.Secret) (current, previous string) {
	return string(secret.Data["token"]), string(secret.Data["previousToken"])
}

// scan maps every token that Rancher accepts to its cluster.
func (t *Tokens) scan(ctx context.Context) (map[string]string, error) {
	owners, inSecrets := map[string]string{}, false
	err := read.Pages(ctx, t.Live, &rancherv3.ClusterRegistrationTokenList{}, read.Paging{Size: 500}, func(page *rancherv3.ClusterRegistrationTokenList) {
		for i := range page.Items {
			token := &page.Items[i]
			owners[token.Status.Token] = cmp.Or(token.Spec.ClusterName, token.Namespace)
			inSecrets = inSecrets || token.Status.TokenSecretName != ""
		}
	})
	if err != nil {
		return nil, err
	}
	if inSecrets {
		if err := t.secrets.refresh(ctx, t.Live); err != nil {
			return nil, err
		}
		for key, secret := range t.secrets {
			owners[secret.current], owners[secret.previous] = key.Namespace, key.Namespace
		}
	}
	delete(owners, "")
	return owners, nil
}
