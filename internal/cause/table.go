package cause

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/fault"
	"github.com/remora/remora/internal/text"
)

// Row is one cause.
type Row struct {
	ID v1alpha1.Cause
	// When is empty for a cause that a check proves without any text, and names with Because.
	When When
	// Says is a clause. It and Remedy may have the placeholders that fill lists. Remedy has a command, as in commands.go.
	Says, Remedy string
	// Example is a real text that the row matches, about Sample. A row without When needs none.
	Example string
	// Values are examples of {1} to {4}, for a row without When.
	Values []string
	// Passing is true of what a sound agent also logs, as while its cluster starts.
	Passing bool
}

// When is what a row matches. Every field that is set has to match, and From always.
type When struct {
	From   Source
	Level  Level
	Peer   Peer
	Layer  Layer
	Why    Why
	Status []int
	// Words is a regular expression. Its groups are {1} to {4}. A group that may hold a secret is used as {quote}, and comes first.
	Words string
}

// Table lists every cause. The first row that matches a signal decides.
var Table = slices.Concat(rancherRows, clusterRows, agentRows, ownAPIRows, proxyRows, routeRows, tlsRows, answerRows, otherLogRows,
	readyRows, admissionRows, schedulerRows, pullRows, podRows, surroundingRows, scriptRows, fleetRows, requestRows)

var patterns = func() map[v1alpha1.Cause]*regexp.Regexp {
	compiled := map[v1alpha1.Cause]*regexp.Regexp{}
	for _, row := range Table {
		compiled[row.ID] = regexp.MustCompile(row.When.Words)
	}
	return compiled
}()

// escapes are those that loggers add to a message.
var escapes = strings.NewReplacer(`\\\"`, `"`, `\"`, `"`, `\r`, " ", `\n`, " ")

// Explain finds the cause of one signal. It is not known if no row matches.
func (p Program) Explain(s Signal) Cause {
	s.Text = escapes.Replace(text.Shorten(s.Text, maxLineBytes))
	if strings.Contains(s.Text, curlError) {
		p = p.Script()
	}
	f := p.parse(s.Source, s.Text)
	for _, row := range Table {
		if !row.When.allows(s, f) {
			continue
		}
		if groups := patterns[row.ID].FindStringSubmatch(s.Text); groups != nil {
			return p.fill(row, s, f, groups[1:])
		}
	}
	return Cause{Failure: f}
}

func (w When) allows(s Signal, f Failure) bool {
	return w.From&s.Source != 0 &&
		(w.Level == 0 || w.Level == s.Level) &&
		(w.Peer == 0 || w.Peer == f.Peer) &&
		(w.Layer == 0 || w.Layer&f.Layer != 0) &&
		(w.Why == "" || w.Why == f.Why) &&
		(w.Status == nil || slices.Contains(w.Status, f.Status))
}

// Because gives the cause of that ID, for a check that has proved it without a signal. The values are {1} to {4}.
func (p Program) Because(id v1alpha1.Cause, values ...string) Cause {
	for _, row := range Table {
		if row.ID == id {
			return p.fill(row, Signal{}, Failure{}, values)
		}
	}
	return Cause{}
}

// Sample is what the row says of its example.
func (row Row) Sample() Cause {
	if row.When.From == 0 {
		return Sample.Because(row.ID, row.Values...)
	}
	firstSource := row.When.From & -row.When.From
	return Sample.Explain(Signal{Source: firstSource, Level: row.When.Level, Text: row.Example})
}

// fill replaces the placeholders in one pass, so that a child's text is never taken for a placeholder.
func (p Program) fill(row Row, s Signal, f Failure, groups []string) Cause {
	groups = append(groups, "", "", "", "")
	target, proxy, api := text.Short(f.Address), "its proxy", "its own cluster's API server"
	if target != "" {
		api += " at " + target
	} else {
		target = p.Server()
	}
	subject := s.Object
	switch {
	case strings.Contains(row.Says, "{proxy}"):
		if host, port := HostPort(p.Route.Proxy); host != "" && !p.Route.Unnamed {
			subject = text.Short(net.JoinHostPort(host, port))
			proxy += " " + subject
		}
	case strings.Contains(row.Says, "{target}"):
		subject = target
	case strings.Contains(row.Says, "{1}"):
		subject = text.Short(groups[0])
	}
	var quote string
	if strings.Contains(row.Says, "{quote}") {
		quote = p.Cite(s.Source, groups[0], 400)
	}
	placeholders := strings.NewReplacer(
		"{1}", text.Short(groups[0]), "{2}", text.Short(groups[1]), "{3}", text.Short(groups[2]), "{4}", text.Short(groups[3]), "{quote}", quote,
		"{target}", target, "{proxy}", proxy, "{api}", api, "{how}", f.how(), "{status}", fault.Status(f.Status),
		"{namespace}", p.Namespace, "{name}", p.Name, "{log}", p.LogCommand(), "{trust}", p.Trust,
		"{proxyVariable}", cmp.Or(p.Route.ProxyVariable, "HTTPS_PROXY"), "{noProxyVariable}", cmp.Or(p.Route.NoProxyVariable, "NO_PROXY"),
		"{customization}", p.Customization+"."+p.Delivery,
		"{variables}", cmp.Or(p.Variables, "the cluster's agent environment variables in Rancher")+"."+p.Delivery, "{delivery}", p.Delivery,
		"{selector}", p.selector(), "{images}", cmp.Or(p.Images, "Rancher"), "{server}", p.Server(), "{curl}", p.curlCommand(),
	)
	return Cause{
		ID: row.ID, Subject: cmp.Or(subject, quote), Failure: f, Passing: row.Passing,
		What: placeholders.Replace(row.Says), Remedy: placeholders.Replace(row.Remedy),
	}
}
