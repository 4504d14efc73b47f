package rancher

import (
	"io"
	"net/http"
)

// APIToken is the one token that the stand-in's API accepts.
const APIToken = "token-lab:stand-in"

// serveCluster plays /k8s/clusters/<id>: it answers while an agent could, and asks the child nothing.
func (r *Rancher) serveCluster(w http.ResponseWriter, request *http.Request, id string) {
	r.mu.Lock()
	c := r.imported[id]
	r.mu.Unlock()
	switch {
	case request.Header.Get("Authorization") != "Bearer "+APIToken:
		http.Error(w, "must authenticate", http.StatusUnauthorized)
	case c == nil || len(c.ConnectedPods()) == 0:
		http.Error(w, "cluster agent disconnected", http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, `{"type":"collection"}`)
	}
}
