package rancher

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"slices"
)

// Named reports whether Rancher gives that name to a Secret with one of the cluster's tokens.
// That tells whose agent a Deployment is after its Secret is gone.
func (t *Tokens) Named(ctx context.Context, id, serverURL, name string) (named bool, _ error) {
	err := t.visit(ctx, t.Live, id, func(current, previous string) bool {
		named = slices.ContainsFunc([]string{current, previous}, func(token string) bool {
			return token != "" && slices.Contains(credentialNames(serverURL, token, id), name)
		})
		return named
	})
	return named, err
}

// credentialNames follows pkg/systemtemplate/import.go, for both phases of an import. Releases
// before 2.9.9, 2.10.5 and 2.11.1 use MD5.
func credentialNames(serverURL, token, id string) []string {
	var names []string
	for _, namespace := range []string{"", id} {
		names = append(names,
			CredentialsPrefix+fmt.Sprintf("%x", sha256.Sum256([]byte(serverURL+"."+token+"."+namespace)))[:10],
			CredentialsPrefix+fmt.Sprintf("%x", md5.Sum([]byte(serverURL+token+namespace)))[:7])
	}
	return names
}
