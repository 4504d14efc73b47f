package upstream

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"
)

// Text returns the manifest as Rancher serves it.
func (m Manifest) Text() ([]byte, error) {
	var text []byte
	for _, object := range m.Objects() {
		document, err := marshal(object)
		if err != nil {
			return nil, err
		}
		text = slices.Concat(text, []byte("\n---\n"), document)
	}
	return text, nil
}

func marshal(object runtime.Object) ([]byte, error) {
	kind, err := apiutil.GVKForObject(object, scheme.Scheme)
	if err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	delete(content, "status")
	tidy(content)
	return yaml.Marshal(content)
}

// tidy makes encoded Go types read as a template would write them: no empty structs, and
// a variable's empty value spelt out, without which an apply would not clear an old one.
func tidy(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			tidy(item)
		}
	case map[string]any:
		for key, value := range node {
			if fields, ok := value.(map[string]any); ok && len(fields) == 0 && key != "emptyDir" {
				delete(node, key)
			}
			tidy(value)
		}
		variables, _ := node["env"].([]any)
		for _, variable := range variables {
			if fields, ok := variable.(map[string]any); ok && len(fields) == 1 {
				fields["value"] = ""
			}
		}
	}
}
