package lab_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/simchild"
)

func TestAFleetOfSimulatedChildrenImports(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Own(t, lab.Options{}), t.Context()
	var imports errgroup.Group
	for range 30 {
		simulated, err := simchild.New(simchild.Options{})
		s.Must(err)
		t.Cleanup(simulated.Stop)
		child, err := s.Plug(ctx, simulated.RESTConfig(simulated.IssueToken(kube.AdminUser)),
			simulated.Kubeconfig(simulated.IssueToken(lab.RemoraUser)))
		s.Must(err)
		imports.Go(func() error {
			_, err := s.Lab.Import(ctx, lab.ClusterOptions{Namespace: s.Namespace, Child: child})
			return err
		})
	}
	s.Must(imports.Wait())
	g.Expect(s.Rancher.Clusters()).To(And(HaveLen(30), HaveEach(HaveField("Deploys()", 1))))
}
