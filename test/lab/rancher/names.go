package rancher

import "github.com/remora/remora/test/upstream"

// This file repeats names of package upstream, so that a test of the lab needs only this package.

// Names of objects, and an annotation of the v3 Cluster.
const (
	AgentNamespace     = upstream.AgentNamespace
	AgentName          = upstream.AgentName
	AgentContainer     = upstream.AgentContainer
	NamespaceFinalizer = upstream.NamespaceFinalizer
	WebhookService     = upstream.WebhookService
	CleanupJobPrefix   = upstream.CleanupJobPrefix
	DefaultToken       = upstream.DefaultToken
	SystemToken        = upstream.SystemToken
	WrongNameURL       = upstream.WrongNameURL

	ForceDeployAnnotation = upstream.ForceDeployAnnotation
)

// A release, and the v3 Cluster with its parts.
type (
	Version          = upstream.Version
	ClusterObject    = upstream.ClusterObject
	ClusterSpec      = upstream.ClusterSpec
	ClusterStatus    = upstream.ClusterStatus
	Condition        = upstream.Condition
	Customization    = upstream.Customization
	DisruptionBudget = upstream.DisruptionBudget
	PriorityClass    = upstream.PriorityClass
	Registry         = upstream.Registry
	Scheduling       = upstream.Scheduling
)

// CAChecksum is CATTLE_CA_CHECKSUM for a value of cacerts.
func CAChecksum(cacerts string) string { return upstream.CAChecksum(cacerts) }
