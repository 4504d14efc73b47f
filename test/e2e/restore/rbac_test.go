package restore

import (
	"errors"
	"net/http"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/rancher"
)

const managerNamespace, managerName = "remora-system", "remora-manager"

func TestTheShippedRBACIsEnoughForTwoReplicas(t *testing.T) {
	s := own(t, lab.Options{})
	x := about(t, s, s.Import(lab.ClusterOptions{}))
	x.user = kube.ServiceAccountUser(managerNamespace, managerName)
	options := lab.ManagerOptions{Kubeconfig: x.grantShippedRBAC(), Args: []string{"--leader-elect", "--confirm-after=0s"}}
	all := s.Management.Mark()
	x.startWith(options)
	x.settle()
	leader, standby := x.leader(), s.StartManagerWith(options)

	x.step("the leader alone repairs", func(x *subject) {
		x.Eventually(standby.Log).Should(ContainSubstring("leader lease"))
		x.atOnce(x.wipe)
		x.repairs(restoreNamespace...)
		x.Eventually(x.events).Should(ContainElement("Normal RestoreObjects"))
		x.Expect(standby.Log()).NotTo(ContainSubstring(x.Name))
	})
	x.step("the standby takes over", func(x *subject) {
		x.Expect(x.manager.Stop()).To(BeZero())
		x.edit(lab.UnsetEnv(features))
		x.repairs(patchAgent)
		x.Expect(x.leader()).NotTo(Equal(leader))
	})
	x.step("an unknown token is searched for in every namespace", func(x *subject) {
		x.patch(x.Child.Client, x.credentials(), `{"stringData":{"token":"of-a-deleted-cluster"}}`)
		x.Eventually(x.writes).Should(ContainElement(patchAgent))
		x.quiet()
	})
	x.step("the RancherImport follows the Cluster's shard, and goes when it is no longer covered", func(x *subject) {
		x.must(x.Patch(x.ctx, `{"metadata":{"labels":{"cluster.x-k8s.io/watch-filter":"blue"}}}`))
		x.Eventually(x.kubectl).WithArguments("get", "rancherimports", "--show-labels").Should(ContainSubstring("watch-filter=blue"))
		x.patch(s.Client, x.Object(), `{"metadata":{"labels":{%q:null}}}`, lab.AutoImportLabel)
		x.must(x.Rancher.Delete(x.ctx))
		x.Eventually(func() error { _, err := x.status(); return err }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
	x.Expect(all.Requests(x.user)).NotTo(ContainElement(HaveField("Code", http.StatusForbidden)))
}

// grantShippedRBAC binds the roles of config/rbac/role.yaml, and returns the path of a kubeconfig that has only those.
func (x *subject) grantShippedRBAC() string {
	x.t.Helper()
	x.must(x.s.EnsureNamespace(x.ctx, managerNamespace))
	file, err := os.ReadFile("../../../config/rbac/role.yaml")
	x.must(err)
	roles, err := rancher.Parse(file)
	x.must(err)
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: managerNamespace, Name: managerName}}
	for _, role := range roles {
		name, ref := named(role.GetNamespace(), role.GetName()), rbacv1.RoleRef{Kind: role.GetKind(), Name: role.GetName()}
		var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: name, RoleRef: ref, Subjects: subjects}
		if role.GetKind() == "ClusterRole" {
			binding = &rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: ref, Subjects: subjects}
		}
		x.must(errors.Join(x.s.Client.Create(x.ctx, role), x.s.Client.Create(x.ctx, binding)))
	}

	path, err := x.s.ServiceAccountKubeconfig(managerNamespace, managerName)
	x.must(err)
	kubeconfig, err := clientcmd.LoadFromFile(path)
	x.must(err)
	kubeconfig.Contexts[kubeconfig.CurrentContext].Namespace = managerNamespace // As in a pod, where the Lease goes.
	x.must(clientcmd.WriteToFile(*kubeconfig, path))
	return path
}

func (x *subject) leader() string {
	x.t.Helper()
	var lease coordinationv1.Lease
	x.must(x.s.Client.Get(x.ctx, client.ObjectKey{Namespace: managerNamespace, Name: "remora"}, &lease))
	return *lease.Spec.HolderIdentity
}
