package kubelet

import (
	"fmt"
	"io"
	"net/http"

	"github.com/remora/remora/test/upstream"
)

// logHandler is the endpoint from which the API server fetches a pod's log.
// A crashing container's previous log is the same as its present one.
func (k *Kubelet) logHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		pod, name, query := k.pods.Get(r.PathValue("namespace"), r.PathValue("pod")), r.PathValue("container"), r.URL.Query()
		if pod == nil {
			http.NotFound(w, r)
			return
		}
		k.mu.Lock()
		outcome, started := k.runs[pod.UID].outcomes[name]
		log := outcome.Log + byPrefix(k.extra, pod.Name)
		k.mu.Unlock()
		if !started {
			http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start", name, pod.Name), http.StatusBadRequest)
			return
		}
		if query.Get("previous") == "true" && !outcome.Crashed {
			http.Error(w, fmt.Sprintf("previous terminated container %q in pod %q not found", name, pod.Name), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, upstream.CutLog(log, query))
	})
	return mux
}
