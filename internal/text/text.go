// Package text makes words from a child or a user safe to store and show.
package text

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// secretShapes matches what can carry a credential: a manifest's path, a password in a URL, a
// bearer token, a JWT, and a bare Rancher token (54 characters of Kubernetes' random alphabet).
var secretShapes = regexp.MustCompile(`/v3/import/\S+|://[^\s/]*@|(?i:bearer\s+\S{16,})|eyJ[\w-]+\.[\w-]+\.[\w-]*|\b[bcdfghjklmnpqrstvwxz2456789]{54}\b`)

// Clean returns s as one line of at most limit bytes, without control characters and
// without anything that is shaped like a credential.
func Clean(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s[:min(len(s), 8*limit+512)])
	s = secretShapes.ReplaceAllStringFunc(s, hide)
	s = strings.Join(strings.Fields(s), " ")
	if len(s) <= limit {
		return s
	}
	const ellipsis = "..."
	return strings.ToValidUTF8(s[:max(0, limit-len(ellipsis))], "") + ellipsis
}

func hide(match string) string {
	if strings.HasPrefix(match, "://") {
		return "://[hidden]@"
	}
	return hidden
}

// Short cleans a name or a value for use inside a sentence.
func Short(s string) string { return Clean(s, 200) }

// List joins at most limit items, and counts the rest.
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}
