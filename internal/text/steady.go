package text

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// passing matches what is new each time that the same error occurs: a connection's local end, a time, a
// container's or an object's ID, and how long a try took.
var passing = regexp.MustCompile(`\S+:\d+->|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(?:Z|[+-][\d:]+)?|` +
	`\b[0-9a-f]{32,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b| after \d+ ms`)

// Steady is Clean for another program's error inside a message, which has to stay the same between passes.
func Steady(s string, limit int) string {
	s = passing.ReplaceAllStringFunc(Shorten(s, maxScanned), func(match string) string {
		if strings.HasSuffix(match, "->") || strings.HasPrefix(match, " after") {
			return ""
		}
		return "..."
	})
	return strings.TrimSuffix(Clean(s, limit), ".")
}

// Shape is the same for two lines of a log that differ only in numbers, times and generated names.
func Shape(line string) string {
	words := strings.FieldsFunc(line, func(r rune) bool { return r > unicode.MaxASCII || !inWord(byte(r)) })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool {
		return strings.ContainsAny(word, "0123456789") || !strings.ContainsAny(word, "aeiouyAEIOUY")
	}), " ")
}
