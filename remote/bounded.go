package remote

import (
	"io"
	"net/http"
	"sync/atomic"
)

// maxResponseBytes bounds all the answers that one pass is reading at once. Were it for each, a
// child could fill it twenty times over.
const maxResponseBytes = 12 << 20

// bounded cuts off answers that are too large.
type bounded struct {
	next http.RoundTripper
	open atomic.Int64
}

func (b *bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = &boundedBody{ReadCloser: response.Body, open: &b.open}
	}
	return response, err
}

type boundedBody struct {
	io.ReadCloser
	open *atomic.Int64
	read atomic.Int64
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read.Add(int64(n))
	if b.open.Add(int64(n)) > maxResponseBytes {
		return n, &http.MaxBytesError{Limit: maxResponseBytes}
	}
	return n, err
}

func (b *boundedBody) Close() error {
	b.open.Add(-b.read.Swap(0))
	return b.ReadCloser.Close()
}
