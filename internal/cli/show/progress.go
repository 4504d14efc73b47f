package show

import (
	"fmt"
	"io"
	"sync"
)

// Progress is one line that rewrites itself on a terminal. Elsewhere it is nil, and prints nothing.
type Progress struct {
	out         io.Writer
	doing       string
	mu          sync.Mutex
	done, total int
}

// NewProgress starts to count towards a total of clusters.
func NewProgress(w io.Writer, doing string, total int) *Progress {
	if _, ok := terminalWidth(w); !ok {
		return nil
	}
	p := &Progress{out: w, doing: doing, total: total, done: -1}
	if total > 0 {
		p.Step()
	}
	return p
}

// Step counts one more cluster as done.
func (p *Progress) Step() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	p.Say(fmt.Sprintf("%s: %d of %s", p.doing, p.done, Count(p.total, "cluster")))
}

// Say replaces the line.
func (p *Progress) Say(line string) {
	if p != nil {
		fmt.Fprint(p.out, "\r\x1b[K"+line)
	}
}

// Clear removes the line.
func (p *Progress) Clear() { p.Say("") }
