package target

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/management"
)

func TestAnOpenRecordNeverTakesTheRecordOfASuccessor(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	key := client.ObjectKey{Namespace: "prod", Name: "web"}
	api := fake.NewClientBuilder().WithScheme(management.Scheme).Build()
	record := &stored{client: api, key: key, owner: metav1.OwnerReference{UID: "first", Controller: new(true)}}
	g.Expect(record.load(ctx)).To(Succeed())

	successors := &v1alpha1.RancherImport{ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, UID: "record", OwnerReferences: []metav1.OwnerReference{{UID: "second", Controller: new(true)}},
	}}
	g.Expect(api.Create(ctx, successors)).To(Succeed())

	g.Expect(record.Reload(ctx)).To(MatchError(ErrReplaced))
	g.Expect(record.Save(ctx, v1alpha1.RancherImportStatus{})).NotTo(Succeed())
	g.Expect(api.Get(ctx, key, successors)).To(Succeed())
	g.Expect(metav1.GetControllerOf(successors).UID).To(BeEquivalentTo("second"))
}
