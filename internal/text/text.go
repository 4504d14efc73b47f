// Package text makes words from a child or a user safe to store and show.
package text

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// secretShapes match what can carry a credential. Each keeps its first group.
var secretShapes = []struct {
	pattern *regexp.Regexp
	after   string
}{
	{pattern: regexp.MustCompile(`()(?:` + strings.Join([]string{
		`/v3/import/\S+`,
		`-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*`,
		`(?i:bearer\s+\S{16,})`,
		// JSON in base64, as in a JWT or a pull secret.
		`eyJ[\w+/=-]{5,}(?:\.[\w-]+){0,2}`,
		// A Rancher token has 54 characters of Kubernetes' random alphabet, and the agent logs half of them.
		`(?:\b|_)[bcdfghjklmnpqrstvwxz2456789]{16,}(?:\b|_)`,
	}, "|") + `)`)},
	{pattern: regexp.MustCompile(`(?i)(token starting with |authorization\W+basic |(?:token|password|passwd|(?:api|secret|access)_?key|client_?secret|signature|credential|\bsig)(?:=|\\?":\s*\\?"))[^\s"\\&]+`)},
	{pattern: regexp.MustCompile(`(://)[^\s/]*@`), after: "@"},
}

// maxScanned bounds the work on a text that is as long as a child likes.
const maxScanned = 64 << 10

// Clean returns s as one line of at most limit bytes, without control characters and without anything
// that is shaped like a credential. It cuts the middle, since an error ends in its cause.
func Clean(s string, limit int) string {
	return Shorten(strings.Join(strings.Fields(HideShapes(printable(Shorten(s, maxScanned)))), " "), limit)
}

// HideShapes takes out of s what is shaped like a credential.
func HideShapes(s string) string {
	for _, shape := range secretShapes {
		s = shape.pattern.ReplaceAllString(s, "${1}"+hidden+shape.after)
	}
	return s
}

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
}

// Shorten cuts the middle, and hides nothing. It splits no word: a piece of a secret might be too short to be found later.
func Shorten(s string, limit int) string {
	const ellipsis = "..."
	if len(s) <= limit {
		return s
	}
	room := max(0, limit-len(ellipsis))
	head, tail := room/3, len(s)-(room-room/3)
	for head > 0 && inWord(s[head-1]) && inWord(s[head]) {
		head--
	}
	for tail < len(s) && inWord(s[tail-1]) && inWord(s[tail]) {
		tail++
	}
	return strings.ToValidUTF8(s[:head], "") + ellipsis + strings.ToValidUTF8(s[tail:], "")
}

func inWord(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// Short cleans a name or a value for use inside a sentence.
func Short(s string) string { return Clean(s, 200) }

// List joins at most limit items, and counts the rest.
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}
