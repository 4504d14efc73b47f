package remote

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remora/remora/internal/fault"
)

// A pass that waits for a child holds a worker, and enough of them would hold all. So the waiting
// is done here, in the background, and passes go only to children that answer.
const (
	// heardLately is how long an answer vouches for a child.
	heardLately = 15 * time.Second
	// probeWait is how long a pass waits for a child that has not been heard from.
	probeWait = time.Second
	probePath = "/api/v1/namespaces/kube-system"
)

// retries paces attempts at a child that does not answer.
var retries = wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 30 * time.Second}

// health is what is known of whether a child answers. The connection's lock guards it.
type health struct {
	heard time.Time
	// probed is the answer to the probe that the present pass waited for, in protobuf, or nil.
	probed []byte
	// checked is set while a check runs, and closed when it has an outcome.
	checked chan struct{}
	// notifyWhenChecked is true if a pass waits for that outcome.
	notifyWhenChecked bool
	// failed says why the child is unreachable. While it is set, it is probed.
	failed string
	cause  fault.Cause
	// backoff lasts until a pass has read the child, which may answer probes and nothing else.
	backoff wait.Backoff
}

func (c *connection) hear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = time.Now()
}

func (c *connection) failure() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failed
}

// await returns nil if the child is believed to answer.
func (c *connection) await(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.probed = nil
	if c.notify != nil && time.Since(c.heard) > heardLately {
		c.check()
	}
	if checked := c.checked; checked != nil && !c.notifyWhenChecked {
		c.mu.Unlock()
		select {
		case <-checked:
		case <-ctx.Done():
		case <-time.After(probeWait):
		}
		c.mu.Lock()
	}
	switch {
	case c.failed != "":
		return &Error{Kind: ErrUnreachable, Detail: c.failed, Cause: c.cause}
	case c.checked != nil:
		c.notifyWhenChecked = true
		return ErrConnecting
	}
	return nil
}

// checkAndNotify asks for a pass to say what is wrong with the child, once it is known whether it answers.
func (c *connection) checkAndNotify() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.check()
	c.notifyWhenChecked = c.checked != nil
}

// check starts a probe, unless one runs. The caller holds the lock.
func (c *connection) check() {
	if c.checked != nil || c.failed != "" {
		return
	}
	c.checked = make(chan struct{})
	go func() {
		if err := c.probe(c.host + probePath); err != nil {
			c.giveUp(err, c.host+probePath)
		}
		c.mu.Lock()
		awaited := c.notifyWhenChecked
		close(c.checked)
		c.checked, c.notifyWhenChecked = nil, false
		c.mu.Unlock()
		if awaited && c.life.Err() == nil {
			c.notify()
		}
	}()
}

var errThrottled = apierrors.NewTooManyRequests("the child turns requests away", 0)

// probe succeeds on any whole answer but a lasting 429: whether it is a good one is for a pass to say.
func (c *connection) probe(address string) error {
	ctx, cancel := context.WithTimeout(c.life, requestTimeout)
	defer cancel()
	err := c.ask(ctx, address)
	for tries := 1; errors.Is(err, errThrottled) && tries < 5 && sleep(ctx, time.Second); tries++ {
		err = c.ask(ctx, address)
	}
	if err == nil {
		c.hear()
	}
	return err
}

func (c *connection) ask(ctx context.Context, address string) error {
	response, err := c.get(ctx, address, acceptObject)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusTooManyRequests {
		return errThrottled
	}
	body := http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	start, err := io.ReadAll(io.LimitReader(body, maxKeptBytes))
	if err != nil {
		return err
	}
	rest, err := io.Copy(io.Discard, body)
	if err == nil && rest == 0 && response.StatusCode == http.StatusOK && address == c.host+probePath {
		c.mu.Lock()
		c.probed = start
		c.mu.Unlock()
	}
	return err
}

// giveUp stops the watches and fails passes at once, until a probe of the address gets an answer.
func (c *connection) giveUp(cause error, address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failed != "" {
		return
	}
	c.failed, c.cause = fault.Describe(cause), fault.CauseOf(cause)
	for target, w := range c.watches {
		w.stop()
		delete(c.watches, target)
	}
	c.dialer.CloseAll()
	go func() {
		for sleep(c.life, c.nextDelay()) {
			if c.probe(address) == nil {
				c.mu.Lock()
				c.failed = ""
				c.mu.Unlock()
				c.notify()
				return
			}
		}
	}()
}

func (c *connection) nextDelay() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.backoff.Step()
}

// Failed tells the pool of an error that kept a pass from reading the child. If that was costly to
// find out, later passes fail at once until the child does better. The result is the error to report.
func (c *Child) Failed(err error) error {
	if c.conn == nil || c.conn.notify == nil {
		return err
	}
	// A child can answer some reads and hang on others, as on Secrets while its KMS is down.
	address := c.conn.host + probePath
	if unanswered, ok := errors.AsType[*url.Error](err); ok {
		address = unanswered.URL
	} else if !apierrors.IsTooManyRequests(err) && !errors.Is(err, context.DeadlineExceeded) &&
		!errors.As(err, new(*http.MaxBytesError)) && !errors.Is(err, errTooMuch) {
		return err
	}
	c.conn.giveUp(err, address)
	return &Error{Kind: ErrUnreachable, Detail: c.Redact(fault.Describe(err)), Cause: fault.CauseOf(err)}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
