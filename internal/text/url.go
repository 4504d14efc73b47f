package text

import (
	"fmt"
	"net/url"
	"strings"
)

// URL shows an address without the parts that can hold a credential.
func URL(address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" {
		return "an invalid URL"
	}
	return Short(fmt.Sprintf("%s://%s%s", u.Scheme, u.Host, u.EscapedPath()))
}

// Password is the password in an address, as it is written and decoded. A proxy's may lack its scheme, and not parse.
func Password(address string) []string {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	_, password, ok := strings.Cut(address[:max(0, strings.LastIndex(address, "@"))], ":")
	if !ok || password == "" {
		return nil
	}
	decoded, _ := url.PathUnescape(password)
	return []string{password, decoded}
}
