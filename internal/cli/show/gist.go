package show

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/text"
)

// generated is the alphabet of the suffixes that Kubernetes and Rancher make up.
const generated = `[bcdfghjklmnpqrstvwxz2456789]`

// particulars differ between clusters that have one fault. Hosts, addresses, ports, exit codes and
// HTTP statuses are not among them: they tell one cause from another.
var particulars = []struct {
	pattern *regexp.Regexp
	with    string
}{
	// Times and durations.
	{regexp.MustCompile(`\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?|\b\d\d:\d\d:\d\d\b`), "#"},
	{regexp.MustCompile(`([ (=])(?:\d+(?:\.\d+)?(?:ms|[smhd]))+\b`), "$1#"},
	// An image's tag and digest, and versions.
	{regexp.MustCompile(`@sha256:\w+`), ""},
	{regexp.MustCompile(`(\w/[\w.-]+):\w(?:[\w.-]*\w)?`), "$1"},
	{regexp.MustCompile(`\bv\d+\.\d+\.\d+(?:[-+][\w.]*\w)?`), "#"},
	// The local end of a connection.
	{regexp.MustCompile(`\S+:\d+->`), ""},
	// A child's own API server.
	{regexp.MustCompile(`(API server) at \S+:\d+`), "$1"},
	// IDs and checksums.
	{regexp.MustCompile(`\bc-(?:m-[a-z0-9]{8}|[a-z0-9]{5})\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{32,}\b|cattle-credentials-\w+`), "#"},
	// Names of machines, nodes and pods.
	{regexp.MustCompile(`\bMachines? [a-z0-9][\w.-]*(?:, [\w.-]*[\d-][\w.-]*)*(?: and \d+ more)?`), "Machine"},
	{regexp.MustCompile(`(?i)\b(node|pod) "?[\w./]*[\d-][\w./-]*`), "$1"},
	{regexp.MustCompile(`\b((?:agent|webhook|cleanup|kube-api-access)(?:-[a-z]+)??)(?:-` + generated + `{6,10})?-` + generated + `{5}\b`), "$1"},
}

// counted matches a number with the words around it.
var counted = regexp.MustCompile(`(\S*) \(?\d+(?:/\d+)?(?:\.\d+)? (?:([a-z]+?)s?\b|Insufficient)`)

var (
	// childAPI matches the address in a request of Rancher's to a child.
	childAPI = regexp.MustCompile(`https://([^/\s"]+)/(?:api|readyz|version)\b`)
	// unexplained matches a message that leaves the cause to its evidence.
	unexplained = regexp.MustCompile(`Remora does not know|no error that Remora knows|no known error`)
)

// gistOf tells errors that Remora does not know apart by their evidence.
func gistOf(f v1alpha1.Finding, of v1alpha1.RancherImport) string {
	if n := len(f.Evidence); n > 0 && unexplained.MatchString(f.Message) {
		return gist(f.Message, of) + text.Shape(gist(f.Evidence[n-1], of))
	}
	return gist(f.Message, of)
}

// gist is the same for the messages of clusters that have one fault.
func gist(message string, of v1alpha1.RancherImport) string {
	message = withoutWord(withoutWord(message, of.Namespace+"/"+of.Name), of.Status.RancherCluster)
	if match := childAPI.FindStringSubmatch(message); match != nil && strings.HasPrefix(message, "Rancher says") {
		message = strings.ReplaceAll(message, match[1], "#")
	}
	for _, p := range particulars {
		message = p.pattern.ReplaceAllString(message, p.with)
	}
	return counted.ReplaceAllStringFunc(" "+message, func(match string) string {
		words := counted.FindStringSubmatch(match)
		if slices.Contains([]string{"code", "status", "http", "port", "signal"}, strings.ToLower(strings.Trim(words[1], "(:"))) {
			return match
		}
		return words[1] + " # " + words[2]
	})
}

// withoutWord takes out a name wherever it is not part of a longer word.
func withoutWord(s, word string) string {
	if word == "" {
		return s
	}
	inWord := func(i int) bool {
		return 0 <= i && i < len(s) && ('0' <= s[i] && s[i] <= '9' || 'a' <= s[i]|0x20 && s[i]|0x20 <= 'z')
	}
	var out strings.Builder
	for i := 0; i < len(s); i++ {
		if strings.HasPrefix(s[i:], word) && !inWord(i-1) && !inWord(i+len(word)) {
			out.WriteByte('#')
			i += len(word) - 1
		} else {
			out.WriteByte(s[i])
		}
	}
	return out.String()
}
