package faults

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
)

func TestOnlyARecordUnderServerSideApplyKeepsItsManagedFields(t *testing.T) {
	t.Parallel()
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	fleet := rig.NewFleet(s.Lab, 0)
	defer fleet.Close()
	s.StartManager()
	members, err := fleet.Grow(ctx, 1, lab.ClusterOptions{Namespace: s.Namespace})
	s.Must(errors.Join(err, fleet.Settle(ctx, members)))
	key, record := client.ObjectKey{Namespace: s.Namespace, Name: members[0].Name}, &v1alpha1.RancherImport{}
	s.Must(s.Client.Get(ctx, key, record))
	g.Expect(record.ManagedFields).To(BeEmpty())

	apply := func(labels map[string]string) {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("RancherImport"))
		obj.SetNamespace(key.Namespace)
		obj.SetName(key.Name)
		obj.SetLabels(labels)
		s.Must(s.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("gitops")))
	}
	apply(map[string]string{"revision": "1", "dropped": "soon"})
	s.Must(errors.Join(members[0].Wipe(), rig.Until(ctx, members, rig.Restored)))
	apply(map[string]string{"revision": "2"})

	record = &v1alpha1.RancherImport{}
	s.Must(s.Client.Get(ctx, key, record))
	g.Expect(record.Labels).To(Equal(map[string]string{"revision": "2"}))
}
