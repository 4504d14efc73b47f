package management

import (
	"context"
	"fmt"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/transport"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/remora/remora/internal/fault"
)

// The manager that makes a shard's passes renews a Lease, which each of its statuses names. The
// Lease outlasts a restart or a change of leader, and is never released.
const (
	LeaseInterval = 10 * time.Second
	leaseSeconds  = 45
)

// RenewLease says that holder keeps its verdicts current.
func RenewLease(ctx context.Context, live client.Client, key client.ObjectKey, holder string) error {
	ctx, cancel := context.WithTimeout(ctx, LeaseInterval)
	defer cancel()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if _, err := controllerutil.CreateOrUpdate(ctx, live, lease, func() error {
		lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro())}
		return nil
	}); err != nil {
		return fmt.Errorf("writing Lease %s: %s", key, fault.Describe(err))
	}
	return nil
}

// WhyStale says why a status that names this Lease cannot be taken for current, or nothing if it can.
func WhyStale(ctx context.Context, config *rest.Config, name string) string {
	key, err := toolscache.ParseObjectName(name)
	if err != nil || key.Namespace == "" {
		return "it names no manager's Lease"
	}
	// The API server's clock is nearer to the manager's than a laptop's is.
	clock := &serverClock{now: time.Now()}
	config = rest.CopyConfig(config)
	config.Timeout, config.WrapTransport = requestTimeout, transport.Wrappers(config.WrapTransport, clock.wrap)
	var lease *coordinationv1.Lease
	leases, err := coordinationclient.NewForConfig(config)
	if err == nil {
		lease, err = leases.Leases(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Sprintf("the manager's Lease %s does not exist", key)
	case err != nil:
		return fmt.Sprintf("the manager's Lease %s cannot be read (%s)", key, fault.Describe(err))
	}
	renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{})
	if clock.now.Sub(renewed.Time) > time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second {
		return fmt.Sprintf("the manager has not renewed Lease %s since %s", key, renewed.UTC().Format(time.RFC3339))
	}
	return ""
}

// serverClock keeps the Date of the last answer.
type serverClock struct {
	next http.RoundTripper
	now  time.Time
}

func (c *serverClock) wrap(next http.RoundTripper) http.RoundTripper {
	c.next = next
	return c
}

func (c *serverClock) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			c.now = date
		}
	}
	return response, err
}
