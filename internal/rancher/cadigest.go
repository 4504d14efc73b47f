package rancher

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// CAIndex finds the Rancher clusters by the CADigest of their status.caCert.
const CAIndex = "caDigest"

const digestPrefix = "sha256:"

// CADigest stands for a status.caCert, and does so in the cache. The digest of a digest is that digest.
func CADigest(caCert string) string {
	if caCert == "" || strings.HasPrefix(caCert, digestPrefix) {
		return caCert
	}
	return fmt.Sprintf("%s%.8x", digestPrefix, sha256.Sum256([]byte(caCert)))
}
