package bundle

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

const (
	// maxSecretBytes bounds what is searched for in one cluster's files. A kubeconfig takes 4 KiB.
	maxSecretBytes = 128 << 10
	// maxDocument bounds a document in which credentials are looked for.
	maxDocument = 256 << 10
	// minValue is the length below which a value that is not named as a credential is too like a word.
	minValue = 8
)

var (
	credentialName = regexp.MustCompile(`(?i)token|pass|pwd|secret|credential|auth$|key(-data)?$`)
	// These keys of Secrets hold what Rancher's settings and the objects' names show anyway.
	publicKey  = regexp.MustCompile(`^(url|namespace|apiServer(URL|CA)|clusterName|\w+Namespace|\w*[eE]xpiresAt|.*\.crt)$`)
	privateKey = regexp.MustCompile(`PRIVATE KEY-----([^-]+)`)
)

// secrets is what must not be in one cluster's files, wherever a program may have repeated it.
type secrets struct {
	// Of credentials no part may show. Other values are hidden where they stand whole: a part of one may be any word.
	credentials, values sets.Set[string]
	bytes               int
	// unknown names a Secret or a value that was not learnt, and which free text may therefore hold.
	unknown string
}

func newSecrets() *secrets {
	return &secrets{credentials: sets.New[string](), values: sets.New[string]()}
}

// overflowed reports whether there were too many to keep, so that no free text can be vouched for.
func (s *secrets) overflowed() bool { return s.bytes > maxSecretBytes }

func (s *secrets) add(to sets.Set[string], values ...string) {
	for _, value := range values {
		if value = printable(strings.TrimSpace(value)); value != "" && !to.Has(value) {
			if s.bytes += len(value); !s.overflowed() {
				to.Insert(value)
			}
		}
	}
}

func (s *secrets) credential(value string) {
	// Rancher's API tokens begin with these words, which are no secret and are needed elsewhere.
	s.add(s.credentials, strings.TrimPrefix(strings.TrimPrefix(value, "kubeconfig-"), "token-"))
}

// named learns a value by what its name and its form say of it. Unless it is private, only credentials count.
func (s *secrets) named(name, value string, private bool) {
	if value = strings.TrimSpace(value); !strings.Contains(value, "\n") && !strings.HasPrefix(value, "{") {
		s.add(s.credentials, text.Password(value)...)
	} else if s.document(value) {
		return
	}
	switch {
	case value == "true" || value == "false":
	case credentialName.MatchString(name) && !strings.Contains(value, "://"):
		s.credential(value)
		if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
			s.keys(string(decoded))
		}
	case private:
		for line := range strings.Lines(value) {
			if len(strings.TrimSpace(line)) >= minValue && !strings.HasPrefix(line, "-----") {
				s.add(s.values, line)
			}
		}
	}
}

func (s *secrets) keys(pem string) (found bool) {
	for _, match := range privateKey.FindAllStringSubmatch(pem, -1) {
		if body := strings.Join(strings.Fields(match[1]), ""); len(body) > 32 {
			s.credential(body)
			found = true
		}
	}
	return found
}

// document learns the credentials in a kubeconfig, a pull secret or the like, and reports whether it is one.
func (s *secrets) document(value string) bool {
	var content map[string]any
	if len(value) > maxDocument {
		s.unknown = fmt.Sprintf("a value of more than %d KiB", maxDocument>>10)
		return true
	}
	if read.CheckYAML([]byte(value)) != nil || yaml.Unmarshal([]byte(value), &content) != nil {
		return s.keys(value)
	}
	eachMap("", content, func(_ string, m map[string]any) {
		for name, field := range m {
			if field, ok := field.(string); ok && len(field) < len(value) {
				s.named(name, field, false)
			}
		}
	})
	return true
}

// secret learns a Secret's data. One that was only met in a list is not the agent's, or has a token.
func (s *secrets) secret(secret *corev1.Secret, listed bool) {
	for key, value := range secret.Data {
		if !publicKey.MatchString(key) && (!listed || credentialName.MatchString(key)) {
			s.named(key, string(value), !listed)
		}
	}
}

// object learns the variables in an object, and in the copies of it that kubectl and others keep.
func (s *secrets) object(content map[string]any) {
	eachMap("", content, func(parent string, m map[string]any) {
		switch name, value, isVariable := variable(parent, m); {
		case isVariable && harmlessVariable.MatchString(name):
			s.add(s.credentials, text.Password(value)...)
		case isVariable:
			s.named(name, value, true)
		case parent == "status":
			token, _ := m["token"].(string)
			s.credential(token)
		case parent == "annotations":
			for _, annotation := range m {
				var earlier map[string]any
				if annotation, ok := annotation.(string); ok && json.Unmarshal([]byte(annotation), &earlier) == nil {
					s.object(earlier)
				}
			}
		}
	})
}
