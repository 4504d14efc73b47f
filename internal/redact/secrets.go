// Package redact is all that hides a secret. Secrets learns the values that an agent is given, and finds them in any
// text. Shapes finds what looks like a credential, and Fields hides the values in an object.
//
// Hide comes before anything that cuts or rewrites a text, because the piece of a value that is left may be too short to find.
package redact

import (
	"cmp"
	"fmt"
	"strings"
)

// Hidden stands for what was taken out.
const Hidden = "[hidden]"

// maxBytes bounds the values that are searched for. A kubeconfig takes 4 KiB.
const maxBytes = 128 << 10

// Secrets is the values that must not be shown. The zero value knows none. It is for one goroutine at a time.
type Secrets struct {
	values map[value]bool
	bytes  int
	public map[string]bool
	// unknown names a value that could not be learnt.
	unknown string
	// always is the index of Hide, and cited has what Cite adds to it. Both are made by the first search after a change.
	always, cited *index
	// studied is the values that were looked into, whether or not they held a secret.
	studied      map[lesson]bool
	studiedBytes int
	// nesting is how deep within a value the learning is.
	nesting int
}

type value struct {
	class class
	// label is the name of an assigned value.
	label, text string
}

// class says how a value is searched for.
type class int

const (
	// No part of a credential may show.
	credential class = iota
	// A private value is hidden where it stands whole, since a part may be any word.
	private
	// An assigned value is too short or too ordinary to search for, and is hidden only after its variable's name.
	assigned
	// The whole value of a variable is hidden in another program's words, whatever its form. It may be one of Remora's words too.
	whole
)

func (s *Secrets) add(v value) {
	if v.text == "" || s.values[v] {
		return
	}
	s.bytes += len(v.label) + len(v.text)
	if s.Overflowed() {
		s.Unknown(fmt.Sprintf("secret values past the limit of %d KiB", maxBytes>>10))
		return
	}
	if s.values == nil {
		s.values = map[value]bool{}
	}
	s.values[v], s.always = true, nil
}

// Credential learns tokens and passwords.
func (s *Secrets) Credential(values ...string) {
	for _, text := range values {
		s.add(value{class: credential, text: strings.TrimSpace(text)})
	}
}

// Public learns names that are shown anyway, such as a cluster's. A variable with such a value hides nothing, unless it is a credential.
func (s *Secrets) Public(names ...string) {
	if s.public == nil {
		s.public = map[string]bool{}
	}
	for _, name := range names {
		s.public[name], s.always = true, nil
	}
}

// Unknown notes that the agent has values which could not be learnt. what is as in "the values of Secret site".
func (s *Secrets) Unknown(what string) { s.unknown = cmp.Or(s.unknown, what) }

// Lacks names the first of those values, or nothing.
func (s *Secrets) Lacks() string { return s.unknown }

// Overflowed reports whether there were more values than can be searched for.
func (s *Secrets) Overflowed() bool { return s.bytes > maxBytes }

// Add learns all that other knows. other may be nil.
func (s *Secrets) Add(other *Secrets) {
	if other == nil {
		return
	}
	s.Unknown(other.unknown)
	for v := range other.values {
		s.add(v)
	}
	for name := range other.public {
		s.Public(name)
	}
}

// Hide takes the known values out of Remora's own text, and whatever is shaped like a credential. Ordinary words and addresses stay.
func (s *Secrets) Hide(text string) string {
	s.buildIndexes()
	return hide(text, s.always)
}

// Cite is Hide for another program's words. As in a diff, no value of a variable stays unless the variable is known to be harmless.
func (s *Secrets) Cite(text string) string {
	s.buildIndexes()
	return hide(text, s.always, s.cited)
}

// Quote is Cite for the words of a program that may know any of the agent's values. They are withheld if a value is unknown.
func (s *Secrets) Quote(text string) string {
	if s.unknown != "" && text != "" {
		return "[withheld, because it could quote " + s.unknown + "]"
	}
	return s.Cite(text)
}

// Hide takes credentials out of a text, and whatever is shaped like one.
func Hide(text string, credentials ...string) string {
	var s Secrets
	s.Credential(credentials...)
	return s.Hide(text)
}
