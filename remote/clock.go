package remote

import (
	"net/http"
	"sync"
	"time"
)

// clock reads a child's time from the Date header of its answers.
type clock struct {
	next http.RoundTripper

	mu    sync.Mutex
	skew  time.Duration
	known bool
}

func (c *clock) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.note(skewOf(date, sent, time.Now()))
	}
	return response, nil
}

// note keeps the lowest, since a child's API servers need not agree.
func (c *clock) note(skew time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.known || skew < c.skew {
		c.skew, c.known = skew, true
	}
}

// skewOf is the lowest skew that fits a Date, which is cut to the second, or 0 if that fits.
func skewOf(date, sent, received time.Time) time.Duration {
	if !date.After(received) && date.Add(time.Second).After(sent) {
		return 0
	}
	return date.Sub(received)
}

// Skew is the child's clock minus ours, by its answers so far: subtract it from a timestamp of the
// child to get our time. It is 0 before the first answer and while the clocks agree as far as can
// be told. Otherwise it errs so that the child's objects look younger than they are.
func (c *Child) Skew() time.Duration {
	c.clock.mu.Lock()
	defer c.clock.mu.Unlock()
	return c.clock.skew
}
