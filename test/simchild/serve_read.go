package simchild

import (
	"encoding/base64"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/remora/remora/test/upstream"
)

func (q call) listOptions() (opts metav1.ListOptions, sel selection, err error) {
	if err = scheme.ParameterCodec.DecodeParameters(q.URL.Query(), corev1.SchemeGroupVersion, &opts); err != nil {
		return opts, sel, err
	}
	sel.namespace = q.namespace
	if sel.labels, err = labels.Parse(opts.LabelSelector); err != nil {
		return opts, sel, err
	}
	if sel.fields, err = fields.ParseSelector(opts.FieldSelector); err != nil {
		return opts, sel, err
	}
	for _, requirement := range sel.fields.Requirements() {
		if !fieldsOf(q.resource.empty()).Has(requirement.Field) {
			return opts, sel, fmt.Errorf("field label not supported: %s", requirement.Field)
		}
	}
	return opts, sel, nil
}

func (c *Child) serveList(q call) (any, error) {
	opts, sel, err := q.listOptions()
	if err != nil {
		return nil, err
	}
	token, err := base64.RawURLEncoding.DecodeString(opts.Continue)
	if err != nil {
		return nil, fmt.Errorf("invalid continue token: %w", err)
	}
	version, after, _ := strings.Cut(string(token), " ")

	c.mu.Lock()
	found := c.store.list(q.resource, func(obj Object) bool { return sel.matches(obj) && pathOf(obj) > after })
	fill(&version, formatVersion(c.store.version))
	c.mu.Unlock()

	list := q.resource.emptyList()
	if wantsMetadata(q.Request) {
		list = &metav1.PartialObjectMetadataList{
			TypeMeta: metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "PartialObjectMetadataList"},
		}
	}
	list.SetResourceVersion(version)
	if opts.Limit > 0 && int64(len(found)) > opts.Limit {
		found = found[:opts.Limit]
		list.SetContinue(base64.RawURLEncoding.EncodeToString([]byte(version + " " + pathOf(found[opts.Limit-1]))))
	}
	items := make([]runtime.Object, len(found))
	for i, obj := range found {
		items[i] = present(q.Request, obj)
	}
	return list, meta.SetList(list, items)
}

func (c *Child) serveLog(q call) (any, error) {
	if _, err := c.get(q.key); err != nil {
		return nil, err
	}
	c.mu.Lock()
	text := c.podLogs[types.NamespacedName{Namespace: q.namespace, Name: q.name}]
	c.mu.Unlock()
	return plainText(upstream.CutLog(text, q.URL.Query())), nil
}
