package upstream

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"
)

// Agent is what a running agent read when it started.
type Agent struct {
	Image, URL, Token string
	CredentialName    string
	// Embedded is true if it runs the embedded Rancher that makes a cluster Connected.
	Embedded bool

	trusted string // The CA certificates that it downloaded.
}

// StartAgent returns the agent, or nil if it exits, and its log. register says whether Rancher knows a token.
// An agent for another server runs too, unless that server's host ends in ".invalid". Any proxy works, unless its host does.
func (e Endpoint) StartAgent(c Container, register func(token string) bool) (_ *Agent, log string) {
	s := startup{Container: c, server: e, register: register, agent: Agent{
		Image: c.Image, URL: c.Files[credentialsPath+"/url"], Token: c.Files[credentialsPath+"/token"],
		CredentialName: c.Env["CATTLE_CREDENTIAL_NAME"],
	}}
	if s.entrypoint() && s.verifyServer() && s.applyFeatures() {
		return new(s.agent), s.log
	}
	return nil, s.log
}

// OutageLog is the log of an agent that exits because Rancher's ingress has no pod to send it to.
func OutageLog(serverURL string) string {
	return "ERROR: " + serverURL + "/ping is not accessible (The requested URL returned error: 503)"
}

// startup follows package/run.sh and cmd/agent/main.go. Each step says whether the process goes on.
type startup struct {
	Container
	server   Endpoint
	register func(token string) bool
	agent    Agent
	log      string
}

func (s *startup) entrypoint() bool {
	server, want := s.Env["CATTLE_SERVER"], s.Env["CATTLE_CA_CHECKSUM"]
	address, err := url.Parse(server)
	ours := s.server.owns(server)
	switch {
	case server == "" || err != nil:
		return s.exit("-- --server is a required option")
	case strings.HasSuffix(s.proxy(address.Hostname()), ".invalid"):
		return s.exit("%s/ping is not accessible (Could not resolve proxy: %s)", server, s.proxy(address.Hostname()))
	case strings.HasSuffix(address.Hostname(), ".invalid"):
		return s.exit("%s/ping is not accessible (Could not resolve host: %s)", server, address.Hostname())
	case ours && !s.server.Answers(server), address.Port() == "1":
		return s.exit("%s/ping is not accessible (Failed to connect to %s port %s: Connection refused)",
			server, address.Hostname(), address.Port())
	}
	s.log += "INFO: " + server + "/ping is accessible\n"
	if !ours || want == "" {
		return true
	}
	cacerts, source := s.server.CACerts, server+"/v3/settings/cacerts"
	if cacerts == "" {
		return s.exit("The environment variable CATTLE_CA_CHECKSUM is set but there is no CA certificate configured at %s", source)
	}
	if got := CAChecksum(cacerts); got != want {
		s.exit("Configured cacerts checksum (%s) does not match given --ca-checksum (%s)", got, want)
		return s.exit("Please check if the correct certificate is configured at %s", source)
	}
	s.agent.trusted = cacerts
	return true
}

// proxy is the host through which curl would reach that one, or "".
func (s *startup) proxy(host string) string {
	variable := func(name string) string { return cmp.Or(s.Env[name], s.Env[strings.ToUpper(name)]) }
	for exempt := range strings.SplitSeq(variable("no_proxy"), ",") {
		if exempt = strings.Trim(exempt, " ."); variable("no_proxy") == "*" || strings.HasSuffix("."+host, "."+exempt) {
			return ""
		}
	}
	address := cmp.Or(variable("https_proxy"), variable("all_proxy"))
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	proxy, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return proxy.Hostname()
}

func (s *startup) verifyServer() bool {
	const unknownCA = "tls: failed to verify certificate: x509: certificate signed by unknown authority"
	server, strict := s.agent.URL, s.Env["STRICT_VERIFY"] == "true"
	s.logrus("info", "Rancher agent version %s is starting", s.version())
	switch {
	case server == "" || s.agent.Token == "":
		s.logrus("fatal", "open %s/token: no such file or directory", credentialsPath)
	case server == WrongNameURL:
		s.logrus("error", "Could not securely connect to %s: Get %q: tls: failed to verify certificate: x509: "+
			"certificate is valid for localhost, not wrong-name.test", server, server)
	case !s.server.owns(server) || !s.server.owns(s.Env["CATTLE_SERVER"]):
		return true
	case strict && s.agent.trusted == "":
		s.logrus("error", "Strict CA verification is enabled but encountered error finding root CA")
	case s.server.TrustedBy(&s.agent):
		return true
	case strict:
		s.logrus("error", "Could not securely connect to %s: Get %q: %s", server, server, unknownCA)
	default:
		s.logrus("fatal", "Certificate chain is not complete, please check if all needed intermediate certificates "+
			"are included in the server certificate. error: Get %q: %s", server, unknownCA)
	}
	return false
}

func (s *startup) applyFeatures() bool {
	// The real agent logs this half of its token too, so a reader of the log must not pass it on.
	s.logrus("info", "Connecting to %s/v3/connect/register with token starting with %s",
		strings.Replace(s.agent.URL, "https", "wss", 1), s.agent.Token[:len(s.agent.Token)/2])
	if !s.register(s.agent.Token) && s.server.owns(s.agent.URL) {
		s.logrus("error", "Failed to connect to proxy. Response status: 400 - 400 Bad Request. Response body: cluster not found")
	}
	features, err := s.version().parseFeatures(s.Env["CATTLE_FEATURES"])
	if err != nil {
		s.logrus("error", "failed to apply feature args: %v", err)
	}
	s.agent.Embedded = features["multi-cluster-management-agent"]
	// Left at its default, this feature starts a whole Rancher, whose scripts the agent's image lacks.
	if on, set := features["multi-cluster-management"]; s.agent.Embedded && (on || !set) {
		s.logrus("fatal", "error running the jail command: fork/exec /usr/bin/jailer.sh: no such file or directory")
		return false
	}
	return true
}

// version is the image's, where its tag tells.
func (s *startup) version() Version {
	for _, v := range []Version{imageVersion(s.Image), Version(s.Env["CATTLE_SERVER_VERSION"])} {
		if v.known() {
			return v
		}
	}
	return s.server.Version
}

func (s *startup) exit(format string, args ...any) bool {
	s.log += "ERROR: " + fmt.Sprintf(format, args...) + "\n"
	return false
}

func (s *startup) logrus(level, format string, args ...any) {
	s.log += fmt.Sprintf("time=%q level=%s msg=%q\n", time.Now().UTC().Format(time.RFC3339), level, fmt.Sprintf(format, args...))
}
