package restore

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/lab/rancher"
)

// Writes, as they are read from the audit logs.
const (
	createNamespace = "create namespaces/cattle-system"
	createAccount   = "create serviceaccounts/cattle"
	createSecret    = "create secrets/cattle-credentials-*"
	createService   = "create services/cattle-cluster-agent"
	createAgent     = "create deployments/cattle-cluster-agent"
	patchAgent      = "patch deployments/cattle-cluster-agent"
	askRedeploy     = "management: patch its Rancher cluster"
)

var (
	restoreNamespace = []string{createNamespace, createAccount, createSecret, createService, createAgent}
	createRBAC       = []string{
		"create clusterroles/cattle-admin", "create clusterrolebindings/cattle-admin-binding",
		"create clusterroles/proxy-clusterrole-kubeapiserver", "create clusterrolebindings/proxy-role-binding-kubernetes-master",
	}
	firstImport = slices.Concat(restoreNamespace, createRBAC)
)

type marks struct{ child, management kube.Mark }

func (x *subject) mark() {
	x.marks.child, x.marks.management = x.Child.Server.Mark(), x.s.Management.Mark()
}

// childWrites lists what Remora has tried to write to the child since the mark.
func (x *subject) childWrites() []string {
	x.t.Helper()
	requests, err := x.marks.child.Writes(x.childUser)
	x.must(err)
	var writes []string
	for _, r := range slices.DeleteFunc(requests, lostLock) {
		writes = append(writes, describe(r))
	}
	return writes
}

// writes adds what Remora has tried to write to the management cluster, its own records apart.
func (x *subject) writes() []string {
	x.t.Helper()
	requests, err := x.marks.management.Writes(x.user)
	x.must(err)
	writes := x.childWrites()
	for _, r := range slices.DeleteFunc(requests, lostLock) {
		switch {
		case slices.Contains([]string{"rancherimports", "events", "leases"}, r.Resource):
		case r.Verb == "patch" && r.Group == rancher.V3.Group && x.Rancher != nil && r.Name == x.Rancher.ID:
			writes = append(writes, askRedeploy)
		default:
			writes = append(writes, "management: "+describe(r))
		}
	}
	return writes
}

// lostLock is a patch that a controller's status update overtook. It changed nothing, and is made again.
func lostLock(r kube.Request) bool { return r.Verb == "patch" && r.Code == http.StatusConflict }

func describe(r kube.Request) string {
	if strings.HasPrefix(r.Name, "cattle-credentials-") {
		r.Name = "cattle-credentials-*"
	}
	write := fmt.Sprintf("%s %s/%s", r.Verb, r.Resource, r.Name)
	if r.Code >= http.StatusBadRequest {
		return refused(write, r.Code)
	}
	return write
}

func refused(write string, code int) string { return fmt.Sprintf("%s: %d", write, code) }

// writesNothing checks the audit logs after a whole further pass.
func (x *subject) writesNothing() {
	x.t.Helper()
	x.pass()
	x.Expect(x.writes()).To(BeEmpty())
}

// repairs checks that exactly these writes make the cluster healthy, and that a pass after them writes nothing at all.
func (x *subject) repairs(writes ...string) labtest.Status {
	x.t.Helper()
	x.Eventually(x.writes).Should(ContainElements(writes))
	status := x.quiet()
	x.Expect(x.writes()).To(ConsistOf(writes))
	x.mark()
	return status
}

// quiet waits for a pass over the healthy cluster that leaves even the status alone.
// One pass may not do: Rancher's word on the last rollout can reach Remora late.
func (x *subject) quiet() (status labtest.Status) {
	x.t.Helper()
	x.Eventually(func() ([]kube.Request, error) {
		status = x.settle()
		mark := x.s.Management.Mark()
		x.pass()
		writes, err := mark.Writes(x.user)
		return slices.DeleteFunc(writes, func(r kube.Request) bool { return r.Resource != "rancherimports" }), err
	}).Should(BeEmpty())
	return status
}
