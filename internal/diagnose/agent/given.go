package agent

import (
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/redact"
)

// KnownSecrets is all that the agent has, had from Rancher, or is to have.
func (s *Snapshot) KnownSecrets() *redact.Secrets {
	secrets := &redact.Secrets{}
	current, _ := s.CurrentToken.Found()
	secrets.Credential(s.Token(), current)
	secrets.Variables(s.Rancher.Spec.AgentEnvVars...)
	secrets.Variables(s.Rancher.Status.AppliedAgentEnvVars...)
	if d, ok := s.Deployment.Found(); ok {
		secrets.Object(d)
	}
	if _, container, ok := s.Agent(); ok {
		s.Environment.Teach(secrets, *container)
	}
	pull, _ := s.PullSecrets.Found()
	for _, copied := range pull.Copies {
		secrets.Secret(copied)
	}
	s.Teach(secrets)
	if s.Webhook != nil {
		s.Webhook.Teach(secrets)
	}
	return secrets
}

// cite makes Rancher's words part of a message. An error of its kubectl repeats the whole Deployment.
func (s *Snapshot) cite(words string, limit int) string {
	return cause.Program{Secrets: s.KnownSecrets}.Cite(cause.Condition, words, limit)
}
