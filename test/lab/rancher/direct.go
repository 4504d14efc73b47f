package rancher

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/remora/remora/test/lab/kubelet"
)

// Node says what runs in a child.
type Node interface {
	Processes(namespace string) []kubelet.Process
}

// Direct is a child in this process. It needs no connection and no timer, so there can be thousands.
type Direct interface {
	Node
	// Put creates or replaces an object.
	Put(runtime.Object) error
	// Namespace reads a namespace.
	Namespace(name string, into *corev1.Namespace) error
}

// AttachDirect deploys an agent into the child, as a finished import leaves it. From then on
// the cluster is looked at only by Look. What needs an API client, such as a cleanup Job, does not work on it.
func (c *Cluster) AttachDirect(ctx context.Context, direct Direct) error {
	c.locked(func() {
		c.stop()
		c.child = &child{kubelet: direct, direct: direct}
	})
	if err := c.putToken(ctx, SystemToken, tokenValue{current: newToken()}); err != nil {
		return err
	}
	var err error
	c.locked(func() { err = c.secondPhase(ctx, c.rancher.now(), new(c.Object()), nil) })
	if err != nil {
		return err
	}
	return c.Look(ctx)
}

// Look does at once what Rancher does each period.
func (c *Cluster) Look(ctx context.Context) (err error) {
	c.locked(func() {
		err = c.look(ctx)
		c.lastError = err
	})
	return err
}

// Redeploy applies what a second phase would, connected or not, and records nothing.
func (c *Cluster) Redeploy(ctx context.Context) error {
	child, err := c.attached()
	if err != nil {
		return err
	}
	return child.each(ctx, c.input(c.rancher.Version(), new(c.Object()), c.Token(SystemToken), true), apply)
}

// ResetPeak starts Requests.PeakDownloads afresh.
func (r *Rancher) ResetPeak() { r.count(func(n *Requests) { n.PeakDownloads = n.OpenDownloads }) }

func (c *child) putDirect(in input) error {
	for _, object := range in.Objects() {
		if err := c.direct.Put(object); err != nil {
			return err
		}
	}
	return nil
}
