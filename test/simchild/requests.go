package simchild

import (
	"maps"
	"path"

	"k8s.io/apiserver/pkg/endpoints/request"
)

// Request describes a request in the terms of a real server's audit log.
type Request struct {
	User      string // Empty if the token was refused.
	Verb      string // get, list, watch, create, update, patch or delete.
	Resource  string // Such as "pods" or "pods/log", or a path such as "/version".
	Namespace string
	Name      string // Empty for a create. For a list or watch, the name that it selects.
}

// IsWrite reports whether the verb asks for a change, whatever came of it.
func (r Request) IsWrite() bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

// Requests counts the requests received since New or ResetRequests, failed ones included.
func (c *Child) Requests() map[Request]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.requests)
}

// ResetRequests sets the counts back to zero.
func (c *Child) ResetRequests() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.requests)
}

// OnRequest sets a hook that runs before each request is served. It may call the child, or block.
func (c *Child) OnRequest(hook func(Request)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onRequest = hook
}

func (c *Child) record(user string, info *request.RequestInfo) {
	r := Request{user, info.Verb, path.Join(info.Resource, info.Subresource), info.Namespace, info.Name}
	if !info.IsResourceRequest {
		r.Resource = info.Path
	}
	c.mu.Lock()
	c.requests[r]++
	hook := c.onRequest
	c.mu.Unlock()
	if hook != nil {
		hook(r)
	}
}
