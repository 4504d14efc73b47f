package remote

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestSkewIsZeroForARightClockAndNeverMakesThingsOlder(t *testing.T) {
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(1, 2))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	for range 1000 {
		sent, took := time.Unix(1e9, 0).Add(upTo(time.Minute)), 1+upTo(3*time.Second)
		answered := sent.Add(upTo(took))
		measure := func(skew time.Duration) time.Duration {
			return skewOf(answered.Add(skew).Truncate(time.Second), sent, sent.Add(took))
		}
		g.Expect(measure(0)).To(BeZero())
		for _, skew := range []time.Duration{-5*time.Second - upTo(time.Hour), 5*time.Second + upTo(time.Hour)} {
			g.Expect(skew - measure(skew)).To(And(BeNumerically(">=", 0), BeNumerically("<=", time.Second+took)))
		}
	}
}

func TestSkewGoesByTheServerThatIsFurthestBehind(t *testing.T) {
	g := NewWithT(t)
	dates := make(chan []string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Date"] = <-dates
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	child, err := Dial(&rest.Config{Host: server.URL})
	g.Expect(err).NotTo(HaveOccurred())
	after := func(date ...string) time.Duration {
		dates <- date
		g.Expect(child.Get(t.Context(), client.ObjectKey{Name: "x"}, &corev1.Namespace{})).NotTo(Succeed())
		return child.Skew()
	}
	off := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }

	g.Expect(after()).To(BeZero())
	g.Expect(after("yesterday")).To(BeZero())
	g.Expect(after(off(time.Hour))).To(BeNumerically("~", time.Hour, time.Minute))
	g.Expect(after(off(-time.Hour))).To(BeNumerically("~", -time.Hour, time.Minute))
	g.Expect(after(off(0))).To(BeNumerically("~", -time.Hour, time.Minute))
}
