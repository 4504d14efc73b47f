package bundle

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/remora/remora/internal/text"
)

// draft is a file as it was gathered: text, or documents that become YAML.
type draft struct {
	path      []string
	text      string
	documents []map[string]any
}

// file is what an archive takes. Only redact makes one.
type file struct{ path, content string }

// redact is the one way into a bundle. It works on a document's strings, since YAML would fold and escape what is searched for.
func (s *secrets) redact(drafts ...draft) ([]file, error) {
	safe := map[string]string{}
	for _, d := range drafts {
		d.mapStrings(func(raw string) string {
			safe[raw] = ""
			return raw
		})
	}
	// One search serves all strings. None has a NUL once it is printable.
	raws := slices.Collect(maps.Keys(safe))
	joined := make([]string, len(raws))
	for i, raw := range raws {
		joined[i] = printable(raw)
	}
	for i, known := range strings.Split(s.hide(strings.Join(joined, "\x00")), "\x00")[:len(raws)] {
		safe[raws[i]] = hideShapes(known)
	}

	var files []file
	for _, d := range drafts {
		d = d.mapStrings(func(raw string) string { return safe[raw] })
		parts := []string{d.text}
		if len(d.documents) > 0 {
			parts = nil
		}
		for _, document := range d.documents {
			encoded, err := yaml.Marshal(document)
			if err != nil {
				return nil, fmt.Errorf("writing %s: %w", fileName(d.path), err)
			}
			parts = append(parts, string(encoded))
		}
		name := fileName(d.path)
		for slices.ContainsFunc(files, func(f file) bool { return f.path == name }) {
			name += "_"
		}
		files = append(files, file{name, strings.Join(parts, "---\n")})
	}
	return files, nil
}

func (s *secrets) hide(in string) string {
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(s.values), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) {
		pairs = append(pairs, value, hidden, base64.RawStdEncoding.EncodeToString([]byte(value)), hidden)
	}
	return text.HidePrefixes(strings.NewReplacer(pairs...).Replace(in), slices.Sorted(maps.Keys(s.credentials))...)
}

func (d draft) mapStrings(f func(string) string) draft {
	mapped := draft{text: f(d.text)}
	for _, part := range d.path {
		mapped.path = append(mapped.path, f(part))
	}
	for _, document := range d.documents {
		document, _ := mapStrings(document, f).(map[string]any)
		mapped.documents = append(mapped.documents, document)
	}
	return mapped
}

func mapStrings(value any, f func(string) string) any {
	switch value := value.(type) {
	case string:
		return f(value)
	case []any:
		mapped := make([]any, len(value))
		for i := range value {
			mapped[i] = mapStrings(value[i], f)
		}
		return mapped
	case map[string]any:
		mapped := make(map[string]any, len(value))
		for key, field := range value {
			mapped[f(key)] = mapStrings(field, f)
		}
		return mapped
	}
	return value
}

// printable keeps a file from acting on the terminal that shows it.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			return r
		}
		return ' '
	}, s)
}

var notInName = regexp.MustCompile(`^\.|[^\w.-]+`)

// fileName keeps a name that a child chose inside the bundle, on any system.
func fileName(parts []string) string {
	names := make([]string, len(parts))
	for i, part := range parts {
		part = notInName.ReplaceAllString(part, "_")
		names[i] = cmp.Or(part[:min(len(part), 253)], "_")
	}
	return strings.Join(names, "/")
}

// These are for what the cluster no longer has, such as the token or the proxy of an earlier run.
var (
	// environment is the line in which Rancher's package/run.sh prints each variable that has CATTLE in it.
	environment = regexp.MustCompile(`INFO: Environment:.*`)
	// userAndPassword is that of a proxy whose address has no scheme, or a slash in its password.
	userAndPassword = regexp.MustCompile(`(\w+://)?[^\s"'=:/]+:[^\s"]*@[\w.:]*`)
	// notAHost is an image's digest, or a Go module's version in a stack trace.
	notAHost = regexp.MustCompile(`@(sha256:|v\d+\.\d+\.\d)`)
	scheme   = regexp.MustCompile(`^\w+://`)
	// fleetCredentials names the Secret from which a Fleet agent collects its credentials.
	fleetCredentials = regexp.MustCompile(`\bc-[0-9a-f]{40,}`)
)

func hideShapes(s string) string {
	s = environment.ReplaceAllStringFunc(s, hideEnvironment)
	s = fleetCredentials.ReplaceAllString(s, "c-"+hidden)
	if strings.Contains(s, "@") {
		s = userAndPassword.ReplaceAllStringFunc(s, func(match string) string {
			if strings.Count(match, "@") == len(notAHost.FindAllString(match, -1)) {
				return match
			}
			return scheme.FindString(match) + hidden + match[strings.LastIndex(match, "@"):]
		})
	}
	return text.HideShapes(s)
}

// hideEnvironment drops the words that are no variable: they are the rest of a value with a space in it.
func hideEnvironment(line string) string {
	words := []string{"INFO: Environment:"}
	for word := range strings.FieldsSeq(line) {
		if name, value, ok := strings.Cut(word, "="); ok && (strings.HasPrefix(name, "CATTLE_") || harmlessVariable.MatchString(name)) {
			words = append(words, name+"="+shownValue(name, value))
		}
	}
	return strings.Join(words, " ")
}
