package cli

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
)

// BenchmarkCheckAll shows whether the command's processor time for each cluster stays flat as the fleet grows.
func BenchmarkCheckAll(b *testing.B) {
	benchmarkFleets(b, "%d clusters: %[1]d healthy.", "check", "-A")
}

// BenchmarkBundleAll is the same for a bundle.
func BenchmarkBundleAll(b *testing.B) {
	benchmarkFleets(b, "with %d clusters.", "bundle", "-A", "-o", b.TempDir())
}

// benchmarkFleets runs a command that must print the words, with the number of clusters filled in.
func benchmarkFleets(b *testing.B, words string, args ...string) {
	s, ctx := labtest.Own(b, lab.Options{}), b.Context()
	fleet := rig.NewFleet(s.Lab, 0)
	defer fleet.Close()
	for _, size := range []int{250, 500, 1000, 2000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			g := NewWithT(b)
			g.Expect(fleet.Grow(ctx, size-len(fleet.Members()), lab.ClusterOptions{})).Error().NotTo(HaveOccurred())
			for b.Loop() {
				cmd, err := s.Command(b.Context(), args...)
				g.Expect(err).NotTo(HaveOccurred())
				result, err := lab.Run(cmd)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(result.Stdout + result.Stderr).To(ContainSubstring(words, size))
				b.ReportMetric((cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds()*1000/float64(size), "cpu-ms/cluster")
			}
		})
	}
}
