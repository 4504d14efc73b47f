package text

import (
	"encoding/base64"
	"strings"
)

const (
	// minSecret is the length below which a value is too like an ordinary word to be looked for.
	minSecret = 8
	hidden    = "[hidden]"
)

// Hide takes the secrets out of s, as they are and in base64. It also takes out any part of one that
// has minSecret bytes, since whoever quotes a secret may have cut it, or encoded it with its neighbours.
func Hide(s string, secrets ...string) string {
	parts := map[string]bool{}
	for _, secret := range secrets {
		if len(secret) < minSecret {
			continue
		}
		forms := []string{secret}
		for offset := range 3 {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret[offset:])))
		}
		for _, form := range forms {
			for i := 0; i+minSecret <= len(form); i++ {
				parts[form[i:i+minSecret]] = true
			}
		}
	}
	var out strings.Builder
	for i, hiddenTo := 0, -1; i < len(s); i++ {
		if i+minSecret <= len(s) && parts[s[i:i+minSecret]] {
			if i > hiddenTo {
				out.WriteString(hidden)
			}
			hiddenTo = i + minSecret
		}
		if i >= hiddenTo {
			out.WriteByte(s[i])
		}
	}
	return out.String()
}

// minPrefix is the length below which the start of a secret is too like a word, or too little to matter.
const minPrefix = 4

// HidePrefixes is Hide for a log, where a program may also have written just the start of a secret.
func HidePrefixes(s string, secrets ...string) string {
	s = Hide(s, secrets...)
	for _, secret := range secrets {
		for n := min(len(secret), minSecret-1); n >= minPrefix; n-- {
			s = hideWord(s, secret[:n])
		}
	}
	return s
}

func hideWord(s, word string) string {
	parts := strings.Split(s, word)
	var out strings.Builder
	for i, part := range parts[:len(parts)-1] {
		if next := parts[i+1]; next != "" && inWord(next[0]) {
			out.WriteString(part + word)
		} else {
			out.WriteString(part + hidden)
		}
	}
	return out.String() + parts[len(parts)-1]
}
