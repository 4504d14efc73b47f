package rancher

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

const (
	tokenKind         = "ClusterRegistrationToken"
	tokenSecretPrefix = "crt-token-"
)

// tokenValue is a token and, during a rotation's grace period, the one before it.
type tokenValue struct{ current, previous string }

// newToken has the length and the alphabet of Rancher's tokens.
func newToken() string { return rand.String(54) }

// Token returns the present value of a token, or "" if there is none of that name.
func (c *Cluster) Token(name string) string { return c.token(name).current }

// SetToken creates or replaces a token, with no grace period for an earlier value.
func (c *Cluster) SetToken(ctx context.Context, name, value string) error {
	return c.putToken(ctx, name, tokenValue{current: value})
}

// RotateToken gives a token a new value. Where tokens are in Secrets, the old one is
// still accepted until EndGracePeriod. Inline tokens have no grace period.
func (c *Cluster) RotateToken(ctx context.Context, name string) error {
	return c.putToken(ctx, name, tokenValue{newToken(), c.Token(name)})
}

// EndGracePeriod drops a token's previous value. An agent that uses it stays connected until its connection drops.
func (c *Cluster) EndGracePeriod(ctx context.Context, name string) error {
	if c.Token(name) == "" {
		return fmt.Errorf("cluster %s has no token %q", c.ID, name)
	}
	return c.putToken(ctx, name, tokenValue{current: c.Token(name)})
}

// expireTokens rotates a token, or ends its grace period, when its status says that the time has come.
func (c *Cluster) expireTokens(ctx context.Context) error {
	past := func(stamp string) bool {
		at, err := time.Parse(time.RFC3339, stamp)
		return err == nil && at.Before(time.Now())
	}
	for _, name := range []string{DefaultToken, SystemToken, c.ID} {
		switch token := c.rancher.tokens.Get(c.ID, name); {
		case token == nil:
		case past(token.Status.GracePeriodExpiresAt):
			return c.EndGracePeriod(ctx, name)
		case token.Status.GracePeriodExpiresAt == "" && past(token.Status.ExpiresAt):
			return c.RotateToken(ctx, name)
		}
	}
	return nil
}

// DeleteToken removes a token and its Secret.
func (c *Cluster) DeleteToken(ctx context.Context, name string) error {
	return errors.Join(c.rancher.tokens.remove(ctx, c.ID, name), c.rancher.secrets.remove(ctx, c.ID, tokenSecretPrefix+name))
}

// Accepts says whether an agent could connect as this cluster with the value.
func (c *Cluster) Accepts(value string) bool {
	for _, token := range c.allTokens() {
		if value != "" && (value == token.current || value == token.previous) {
			return true
		}
	}
	return false
}

func (c *Cluster) token(name string) tokenValue {
	token := c.rancher.tokens.Get(c.ID, name)
	if token == nil {
		return tokenValue{}
	}
	if secret := c.rancher.secrets.Get(c.ID, token.Status.TokenSecretName); secret != nil {
		return tokenValue{string(secret.Data["token"]), string(secret.Data["previousToken"])}
	}
	return tokenValue{current: token.Status.Token}
}

func (c *Cluster) allTokens() map[string]tokenValue {
	values := map[string]tokenValue{}
	for _, token := range c.rancher.tokens.List(c.ID) {
		values[token.Name] = c.token(token.Name)
	}
	return values
}

// putToken stores a value in the form of the server's version.
func (c *Cluster) putToken(ctx context.Context, name string, value tokenValue) error {
	r, secretName := c.rancher, tokenSecretPrefix+name
	manifestURL := func(token string) string { return r.Setting("server-url") + importPath(token, c.ID) }
	token := &registrationToken{ObjectMeta: named(c.ID, name)}
	token.Spec.ClusterName = c.ID
	if !r.Version().TokensInSecrets() {
		token.Status.Token, token.Status.ManifestURL = value.current, manifestURL(value.current)
		return errors.Join(r.tokens.put(ctx, token), r.secrets.remove(ctx, c.ID, secretName))
	}

	secret := &corev1.Secret{ObjectMeta: named(c.ID, secretName), Data: map[string][]byte{"token": []byte(value.current)}}
	token.Status.TokenSecretName, token.Status.ManifestURL = secretName, manifestURL("{token}")
	if r.feature("crt-token-ttl-rotation", false) {
		token.Status.ExpiresAt = time.Now().Add(30 * 24 * time.Hour).UTC().Format(time.RFC3339)
		secret.Data["expiresAt"] = []byte(token.Status.ExpiresAt)
	}
	if value.previous != "" {
		token.Status.GracePeriodExpiresAt = time.Now().Add(3 * time.Hour).UTC().Format(time.RFC3339)
		secret.Data["previousToken"] = []byte(value.previous)
		secret.Data["gracePeriodExpiresAt"] = []byte(token.Status.GracePeriodExpiresAt)
	}
	if err := r.tokens.put(ctx, token); err != nil {
		return err
	}
	if owner := r.tokens.Get(c.ID, name); owner != nil {
		secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: V3.String(), Kind: tokenKind, Name: name, UID: owner.UID}}
	}
	return r.secrets.put(ctx, secret)
}
