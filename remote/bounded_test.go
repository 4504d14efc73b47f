package remote

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAnswersThatAreOpenAtOnceShareTheLimit(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(bytes.Repeat([]byte("x"), maxResponseBytes*2/3))
	}))
	defer server.Close()
	client := &http.Client{Transport: &bounded{next: server.Client().Transport}}
	var open []io.Closer
	read := func() error {
		response, err := client.Get(server.URL) //nolint:bodyclose // The test decides when.
		g.Expect(err).NotTo(HaveOccurred())
		open = append(open, response.Body)
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}

	g.Expect(read()).To(Succeed())
	g.Expect(read()).To(MatchError(&http.MaxBytesError{Limit: maxResponseBytes}))
	for _, body := range open {
		g.Expect(body.Close()).To(Succeed())
	}
	g.Expect(read()).To(Succeed(), "closed answers no longer count")
}
