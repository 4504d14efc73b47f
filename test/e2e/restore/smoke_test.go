package restore

import (
	"testing"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

func TestSmoke(t *testing.T) {
	s := labtest.Shared(t)
	c := s.Import(lab.ClusterOptions{})
	m := s.StartManager("--confirm-after=1s")
	s.WaitReady(c, "Healthy")
	s.Must(c.Child.Server.WipeNamespace(t.Context(), "cattle-system"))
	s.WaitStatus(c, "a repair", func(s labtest.Status) bool { return len(s.Repairs) > 0 })
	s.WaitSettled(c)
	s.Must(c.Child.EditAgent(t.Context(), lab.UnsetEnv("CATTLE_FEATURES")))
	s.WaitStatus(c, "a repair", func(s labtest.Status) bool { return len(s.Repairs) > 2 })
	t.Logf("%+v\n%s", s.WaitSettled(c), m.Log())
}
