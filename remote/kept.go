package remote

import (
	"bytes"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/trace"
)

// maxKeptBytes is several times any of an agent's objects. A larger one is read each time.
const maxKeptBytes = 16 << 10

// message is an object of a built-in kind.
type message interface {
	Size() int
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
	Reset()
}

// kept is a watched object as the last pass read it. Its version is empty if it was absent.
type kept struct {
	version string
	// kubeconfig is the version of the Secret that it was read with. A new credential has yet to show that it may read it.
	kubeconfig string
	// encoded takes a fraction of the object's memory, and is nil if the object was not kept.
	encoded []byte
}

func (c *Child) keep(obj client.Object) kept {
	k := kept{version: obj.GetResourceVersion(), kubeconfig: c.KubeconfigVersion()}
	if m, ok := obj.(message); ok && k.version != "" && m.Size() <= maxKeptBytes {
		k.encoded, _ = m.Marshal() // It was decoded a moment ago.
	}
	return k
}

// Kept reads an object from the last pass's copy, if a watch has been open on it since and has seen no
// change, and otherwise from the child. A watch can go deaf, so no write may rest on this.
func (c *Child) Kept() client.Reader { return keptReader{c} }

type keptReader struct{ *Child }

func (r keptReader) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if namespace, ok := obj.(*corev1.Namespace); ok && key.Name == metav1.NamespaceSystem && r.probed(namespace) {
		return trace.Get(ctx, trace.Child, key, obj, func() error { return nil })
	}
	m, ok := obj.(message)
	encoded := r.unchanged(key, obj)
	if !ok || encoded == nil {
		return r.Child.Get(ctx, key, obj, opts...)
	}
	return trace.Get(ctx, trace.Watch, key, obj, func() error {
		m.Reset()
		return m.Unmarshal(encoded)
	})
}

// probed fills in kube-system from the probe that this pass waited for, if there was one.
func (c *Child) probed(into *corev1.Namespace) bool {
	if c.conn == nil {
		return false
	}
	c.conn.mu.Lock()
	answer := c.conn.probed
	c.conn.mu.Unlock()
	if !bytes.HasPrefix(answer, protobufPrefix) {
		return false
	}
	decoder, err := content.Negotiator.Decoder(runtime.ContentTypeProtobuf, nil)
	return err == nil && runtime.DecodeInto(decoder, answer, into) == nil
}

func (c *Child) unchanged(key client.ObjectKey, like client.Object) []byte {
	resource, known := builtinResource(like)
	if c.conn == nil || !known {
		return nil
	}
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	if w := c.conn.watches[watched{resource, key}]; w != nil && w.following.Load() && !w.changed() && w.kept.kubeconfig == c.KubeconfigVersion() {
		return w.kept.encoded
	}
	return nil
}

// Changed reports whether a watch has seen an object of the target's child differ from what the last pass read.
func (p *Pool) Changed(cluster client.ObjectKey) bool {
	conn := p.connection(cluster)
	if conn == nil {
		return false
	}
	conn.mu.Lock()
	defer conn.mu.Unlock()
	for _, w := range conn.watches {
		if w.changed() {
			return true
		}
	}
	return false
}
