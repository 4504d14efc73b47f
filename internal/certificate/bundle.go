package certificate

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	marker = regexp.MustCompile(`(?i)-{1,5} *(BEGIN|END) +([A-Z0-9][A-Z0-9 #]*?) *-{1,5}`)
	// noCertificate matches the blocks that often share a file with certificates, and hold none.
	noCertificate = regexp.MustCompile(`(KEY|PARAMETERS|CRL|REQUEST)$`)
	// encoded matches how a certificate begins in base64, or its PEM does.
	encoded = regexp.MustCompile(`(MI[IGH]|LS0tLS1CRUdJTi)[A-Za-z0-9+/]{40}`)
)

// CleanBundle returns the certificates of a file as plain PEM, however the file was saved or pasted
// together. encoding/pem would skip what it cannot read, where this says which line that is.
func CleanBundle(file []byte) ([]byte, error) {
	// PEM is ASCII. Without the other bytes, UTF-16 and UTF-8 read alike, even in one file, and byte order marks are gone.
	file = slices.DeleteFunc(slices.Clone(file), func(b byte) bool { return b == 0 || b > unicode.MaxASCII })
	line := func(offset int) int { return 1 + bytes.Count(file[:offset], []byte("\n")) }

	var bundle []byte
	markers, read := marker.FindAllSubmatchIndex(file, -1), 0
	part := func(i, group int) string {
		return strings.ToUpper(string(file[markers[i][2*group]:markers[i][2*group+1]]))
	}
	unmarked := func(until int) error {
		if at := encoded.FindIndex(file[read:until]); at != nil {
			return fmt.Errorf("line %d: base64 stands outside of BEGIN CERTIFICATE and END CERTIFICATE lines", line(read+at[0]))
		}
		return nil
	}
	for i := 0; i < len(markers); i += 2 {
		start, kind := markers[i][0], part(i, 2)
		if err := unmarked(start); err != nil {
			return nil, err
		}
		switch {
		case part(i, 1) != "BEGIN":
			return nil, fmt.Errorf("line %d: END %s has no BEGIN line", line(start), kind)
		case i+1 == len(markers) || part(i+1, 1) != "END" || part(i+1, 2) != kind:
			return nil, fmt.Errorf("line %d: BEGIN %s has no END line", line(start), kind)
		case kind == "CERTIFICATE":
			der, err := decode(file[markers[i][1]:markers[i+1][0]])
			if err != nil {
				return nil, fmt.Errorf("line %d: the certificate that begins here cannot be read: %w", line(start), err)
			}
			bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...)
		case !noCertificate.MatchString(kind):
			return nil, fmt.Errorf("line %d: a %s block cannot be used; convert it to CERTIFICATE blocks with openssl", line(start), kind)
		}
		read = markers[i+1][1]
	}
	if err := unmarked(len(file)); err != nil {
		return nil, err
	}
	if bundle == nil {
		return nil, errors.New("it holds no PEM certificate; `openssl x509 -inform der` converts a binary one")
	}
	return bundle, nil
}

func decode(body []byte) ([]byte, error) {
	der, err := base64.StdEncoding.AppendDecode(nil, bytes.Join(bytes.Fields(body), nil))
	if err != nil {
		return nil, errors.New("it is not valid base64")
	}
	_, err = x509.ParseCertificate(der)
	return der, err
}

// Parse reads PEM as an agent does, which skips what it cannot read.
func Parse(data []byte) (certs []*x509.Certificate) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			certs = append(certs, cert)
		}
	}
	return certs
}
