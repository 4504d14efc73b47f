package cause

import (
	"time"

	"github.com/remora/remora/internal/redact"
	"github.com/remora/remora/internal/text"
)

// Program is what the parser and the table need to know of the program that a signal is about.
type Program struct {
	// Name is that of its workload. Selector selects its pods, unless they have that name in the label app.
	Namespace, Name, Selector string
	// Servers are the URLs that it may have for Rancher, the likeliest first.
	Servers []string
	// ServerHasAPI is true if it uses Kubernetes' API at Rancher too, and not only in the child.
	ServerHasAPI bool
	// API is the address of the child's API server, if that is known.
	API string
	// Route is that of its own requests. ScriptRoute is that of curl in its start script, which reads the same variables in another way.
	Route, ScriptRoute Route
	// Aside has phrases of errors in its work, which it outlives and which say nothing of its connection.
	Aside []string
	// Customization is where its tolerations and resources are set, and Delivery is how a change there reaches it.
	Customization, Delivery string
	// Images and Variables are where its image and its variables are set, unless that is in Rancher.
	Images, Variables string
	// CurlImage is an image with curl that its nodes can pull.
	CurlImage string
	// Trust is what to do if it does not trust Rancher's CA.
	Trust string
	// Secrets, if set, gives what must not be quoted.
	Secrets func() *redact.Secrets
	// Now is by our clock.
	Now time.Time
}

// Script is the program as it makes the requests of its start script.
func (p Program) Script() Program {
	p.Route = p.ScriptRoute
	return p
}

// Server is the likeliest of its URLs for Rancher, as it may be shown.
func (p Program) Server() string {
	if len(p.Servers) == 0 {
		return ""
	}
	return text.URL(p.Servers[0])
}

// Cite makes another program's words part of a message. Only what comes from a pod can repeat a value
// that Remora could not read, so only that is ever withheld.
func (p Program) Cite(source Source, words string, limit int) string {
	if words == "" {
		return ""
	}
	secrets := &redact.Secrets{}
	if p.Secrets != nil {
		secrets = p.Secrets()
	}
	if source&(Log|Event|State) != 0 {
		return text.Steady(secrets.Quote(text.Bounded(words)), limit)
	}
	return text.Steady(secrets.Cite(text.Bounded(words)), limit)
}

// SendWholeChain is the start of every Trust.
const SendWholeChain = "Have Rancher's ingress send the whole chain, and see that cacerts holds the CA of its certificate. " +
	"Also look for a proxy that intercepts TLS."

// Sample is the program that the examples of the table are about.
var Sample = Program{
	Namespace: "cattle-system", Name: "cattle-cluster-agent", API: "10.43.0.1:443",
	Servers:       []string{"https://rancher.example.com", "https://localhost:8443"},
	Customization: "the Rancher cluster's agent customization",
	Trust:         SendWholeChain + " The finding says how, for your version of Rancher.",
	Now:           time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC),
}
