package restore

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
)

// refuse has the child's admission deny new objects of a resource, such as probe, until allow is called.
func (x *subject) refuse(resource, messageExpression string, probe client.Object) (allow func()) {
	policy, binding := lab.Refusal(resource, messageExpression)
	x.create(policy, binding)
	x.Eventually(func() error {
		return x.Child.Client.Create(x.ctx, probe.DeepCopyObject().(client.Object), client.DryRunAll)
	}).Should(MatchError(ContainSubstring("denied request")))
	return func() { x.remove(binding) }
}

func TestARefusedServiceDoesNotKeepTheAgentAway(t *testing.T) {
	x := imported(t)
	allow := x.refuse("services", `"no Services here"`,
		&corev1.Service{ObjectMeta: inAgentNamespace("probe"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	x.remove(&corev1.Service{ObjectMeta: inAgentNamespace("cattle-cluster-agent")}, x.agent())
	x.start()

	x.Eventually(x.Child.Agent).WithArguments(x.ctx).ShouldNot(BeNil())
	x.finds("RepairFailed", says("no Services here"))
	x.await(HaveField("Repairs", ContainElement(And(HaveField("Outcome", v1alpha1.OutcomeRefused), says("no Services here")))))

	allow()
	x.await(HaveField("Findings", BeEmpty()))
	x.settle()
}
