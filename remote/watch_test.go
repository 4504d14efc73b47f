package remote

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestAWatchMissesNothingSinceTheReadAndListsOnlyInDoubt(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		read, now       string
		refused         bool
		notices, listed bool
	}{
		"unchanged":                     {read: "1", now: "1"},
		"still absent":                  {},
		"changed":                       {read: "1", now: "2", notices: true},
		"created":                       {now: "2", notices: true},
		"deleted":                       {read: "1", notices: true, listed: true},
		"changed, and watching refused": {read: "1", now: "2", refused: true, notices: true, listed: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var noticed, listed atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				object := ""
				if tc.now != "" {
					object = fmt.Sprintf(`{"metadata":{"resourceVersion":%q}}`, tc.now)
				}
				switch query := r.URL.Query(); {
				case !query.Has("watch"):
					listed.Store(true)
					_, _ = fmt.Fprintf(w, `{"metadata":{"resourceVersion":"9"},"items":[%s]}`, object)
				case tc.refused:
					w.WriteHeader(http.StatusForbidden)
				default:
					if object != "" && query.Get("resourceVersion") == "" {
						_, _ = fmt.Fprintf(w, `{"type":"ADDED","object":%s}`+"\n", object)
					}
					_ = http.NewResponseController(w).Flush()
					<-r.Context().Done()
				}
			}))
			defer server.Close()
			g := NewWithT(t)
			conn, err := open(&rest.Config{Host: server.URL}, func() { noticed.Store(true) })
			g.Expect(err).NotTo(HaveOccurred())
			defer conn.close()

			child := &Child{conn: conn}
			g.Expect(child.Watch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: tc.read}})).To(Succeed())
			if tc.notices {
				g.Eventually(noticed.Load, time.Minute).Should(BeTrue())
			} else {
				g.Consistently(noticed.Load, openingTime+time.Second).Should(BeFalse())
			}
			g.Expect(listed.Load()).To(Equal(tc.listed))
		})
	}
}
