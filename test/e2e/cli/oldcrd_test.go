package cli

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
)

func TestNothingIsRepairedUnderACRDThatDropsPartOfTheRecord(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Own(t, lab.Options{}), t.Context()
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "rancherimports." + v1alpha1.GroupVersion.Group}}
	s.Must(s.Client.Patch(ctx, crd, client.RawPatch(types.JSONPatchType,
		[]byte(`[{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/childUID"}]`))))
	t.Cleanup(func() { s.Must(s.Install(context.Background(), lab.RemoraCRDs)) })
	c := simulate(t, s, lab.ClusterOptions{})
	g.Eventually(func() error {
		probe := record(c.Key())
		probe.Object["status"] = map[string]any{"childUID": "any"}
		return s.Client.Create(ctx, probe, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
	}, patience).Should(MatchError(ContainSubstring("unknown field")))

	s.Must(c.Child.EditAgent(ctx, lab.UnsetEnv(features)))
	g.Expect(exits(t, 2, s.Remora("repair", c.Key().String(), "--yes", quickly))).To(ContainSubstring("CRD is older than this release"))
	g.Expect(c.writes()).To(BeZero())
}
