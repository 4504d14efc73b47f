package observe

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/target"
)

// withoutEvents is a child that fails every list.
type withoutEvents struct{ target.Child }

func (withoutEvents) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return apierrors.NewServiceUnavailable("etcd is down")
}

func TestAFailedReadOfEventsIsKept(t *testing.T) {
	signs := readSigns(t.Context(), withoutEvents{}, workload.Snapshot{}.Needs(true))
	NewWithT(t).Expect(signs.EventsErr).To(MatchError(MatchRegexp("Event.*503")))
}

func TestPartOfAListShowsNothingToBeAbsent(t *testing.T) {
	for more, absent := range map[string]bool{"": true, "more": false} {
		list := read.Found(&corev1.ServiceList{ListMeta: metav1.ListMeta{Continue: more}})
		first := firstOf(list, func(list *corev1.ServiceList) []corev1.Service { return list.Items }, func(corev1.Service) bool { return true })
		NewWithT(t).Expect(first.Absent()).To(Equal(absent))
	}
}
