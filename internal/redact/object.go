package redact

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Variables learns literal variables.
func (s *Secrets) Variables(variables ...corev1.EnvVar) {
	for _, variable := range variables {
		s.Variable(variable.Name, variable.Value)
	}
}

// Containers learns the literal variables and the arguments of containers.
func (s *Secrets) Containers(containers ...corev1.Container) {
	for _, container := range containers {
		s.Variables(container.Env...)
		s.Arguments(slices.Concat(container.Command[min(1, len(container.Command)):], container.Args)...)
	}
}

// Credentials learns only the tokens and passwords of a Secret, which may be none of the agent's.
func (s *Secrets) Credentials(secret *corev1.Secret) {
	for key, data := range secret.Data {
		if namesCredential(key) {
			s.named(key, string(data), open)
		}
	}
}

// Secret learns a Secret's data. The Secret may be nil.
func (s *Secrets) Secret(secret *corev1.Secret) {
	if secret == nil {
		return
	}
	data := map[string]string{}
	for key, text := range secret.Data {
		data[key] = string(text)
	}
	maps.Copy(data, secret.StringData)
	for key, text := range data {
		if publicKey.MatchString(key) || harmlessVariable.MatchString(key) {
			s.password(text)
		} else {
			s.named(key, text, guarded)
		}
	}
}

// ConfigMap learns the credentials in a ConfigMap's data.
func (s *Secrets) ConfigMap(configMap *corev1.ConfigMap) {
	for key, text := range configMap.Data {
		s.named(key, text, open)
	}
}

// Object learns all that an object of any kind holds: data, variables, arguments, a registration token, and the same in the
// copy that kubectl keeps in an annotation.
func (s *Secrets) Object(obj runtime.Object) {
	switch obj := obj.(type) {
	case nil:
		return
	case *corev1.Secret:
		s.Secret(obj)
	case *corev1.ConfigMap:
		s.ConfigMap(obj)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		s.Unknown("an object that cannot be searched")
	}
	s.Content(content)
}

// Content learns from an object's content what Object does, apart from the data of a Secret or a ConfigMap.
func (s *Secrets) Content(content map[string]any) {
	EachMap("", content, func(parent string, fields map[string]any) {
		if name, text, ok := variable(parent, fields); ok {
			s.Variable(name, text)
		}
		if command, arguments := stringsOf(fields["command"]), stringsOf(fields["args"]); len(command)+len(arguments) > 0 {
			s.Containers(corev1.Container{Command: command, Args: arguments})
		}
		switch parent {
		case "status":
			token, _ := fields["token"].(string)
			s.Credential(token)
		case "annotations":
			for _, annotation := range fields {
				text, _ := annotation.(string)
				s.copied([]byte(text))
			}
		}
	})
}

// copied learns from an annotation that is an earlier version of its object.
func (s *Secrets) copied(annotation []byte) {
	var content map[string]any
	if s.nesting == maxNesting || json.Unmarshal(annotation, &content) != nil {
		return
	}
	var secret corev1.Secret
	if json.Unmarshal(annotation, &secret) == nil && secret.Kind == "Secret" {
		s.Secret(&secret)
	}
	s.nesting++
	s.Content(content)
	s.nesting--
}

func stringsOf(list any) (all []string) {
	items, _ := list.([]any)
	for _, item := range items {
		text, _ := item.(string)
		all = append(all, text)
	}
	return all
}

func variable(parent string, fields map[string]any) (name, text string, ok bool) {
	name, _ = fields["name"].(string)
	text, ok = fields["value"].(string)
	return name, text, ok && (parent == "env" || parent == "httpHeaders" || strings.HasSuffix(parent, "EnvVars"))
}

// Fields hides, in an object's content, all data and the values of the variables and annotations that may be anything. Their names stay.
func Fields(content map[string]any) {
	EachMap("", content, func(parent string, fields map[string]any) {
		name, text, isVariable := variable(parent, fields)
		switch {
		case isVariable:
			fields["value"] = replace(text, secretPart(name, text))
		case parent == "data" || parent == "stringData" || parent == "annotations":
			for key := range fields {
				if parent != "annotations" || !harmlessAnnotation.MatchString(key) {
					fields[key] = Hidden
				}
			}
		}
	})
}

// secretPart is all of an unknown variable's value, and the user and password in the value of a harmless one.
func secretPart(name, text string) []span {
	if text != "" && !harmlessVariable.MatchString(name) {
		return []span{{0, len(text)}}
	}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		return []span{{len(scheme.FindString(text)), at}}
	}
	return nil
}

// EachMap visits the maps in an object's content, each with the name of the field that holds the map or its list.
func EachMap(parent string, content any, visit func(parent string, fields map[string]any)) {
	switch content := content.(type) {
	case map[string]any:
		visit(parent, content)
		for name, field := range content {
			EachMap(name, field, visit)
		}
	case []any:
		for _, item := range content {
			EachMap(parent, item, visit)
		}
	}
}

// MapStrings copies an object's content, with each string and each key passed through change.
func MapStrings(content any, change func(string) string) any {
	switch content := content.(type) {
	case string:
		return change(content)
	case map[string]any:
		mapped := make(map[string]any, len(content))
		for key, field := range content {
			mapped[change(key)] = MapStrings(field, change)
		}
		return mapped
	case []any:
		mapped := make([]any, len(content))
		for i := range content {
			mapped[i] = MapStrings(content[i], change)
		}
		return mapped
	}
	return content
}
