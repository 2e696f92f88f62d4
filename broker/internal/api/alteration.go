package api

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/settings"
)

// alterWait is how long a change is tried again while others to the same resource come first.
const alterWait = 10 * time.Second

// resource is a topic, a broker or, as the broker "", all brokers.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

func (r resource) guard() guarded {
	if r.kind == kmsg.ConfigResourceTypeTopic {
		return theTopic(r.name)
	}
	return theCluster
}

type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig

// alteration is what either API asks for one resource.
type alteration struct {
	resource
	edits   []edit
	replace bool // the edits start from nothing
}

func errNoProperties(kind kmsg.ConfigResourceType) error {
	return refusal.New(kerr.InvalidRequest, "only topics and brokers have properties, not resource type %d", kind)
}

func (s *session) alterEach(changes []alteration, validateOnly bool, answer func(resource, error)) {
	counts := map[resource]int{}
	for _, a := range changes {
		counts[a.resource]++
	}
	for _, a := range changes {
		if err := s.need(toAlterConfigs, a.guard()); err != nil {
			answer(a.resource, err)
		} else if counts[a.resource] > 1 {
			answer(a.resource, refusal.New(kerr.InvalidRequest, "the request names this resource more than once"))
		} else {
			answer(a.resource, s.alter(a, validateOnly))
		}
	}
}

// alter works the edits out anew whenever another change has come first, so that neither is lost.
func (s *session) alter(a alteration, validateOnly bool) error {
	deadline := time.Now().Add(alterWait)
	s.altering.Lock()
	defer s.altering.Unlock()
	for time.Now().Before(deadline) {
		command, scope, err := s.plan(a)
		if err == nil {
			_, err = s.change(metadata.Command{ChangeConfigs: command}, validateOnly)
		}
		if err == nil && !validateOnly {
			a.report(s.Logger, command, scope)
		}
		if !errors.Is(err, kerr.InvalidUpdateVersion) {
			return err
		}
	}
	return refusal.New(kerr.RequestTimedOut, "other changes of properties came first for %s, and this one was not made", alterWait)
}

func (s *session) plan(a alteration) (*metadata.ChangeConfigs, settings.Scope, error) {
	image := s.Controller.Image()
	command, scope, err := a.find(image)
	if err != nil {
		return nil, scope, err
	}
	if command.To = map[string]string{}; !a.replace {
		maps.Copy(command.To, command.From)
	}
	inForce := s.Replicas.InForce()
	if scope != settings.OfTopic {
		inForce = s.Settings.With(image.Running(command.Broker))
	}
	named := map[string]bool{}
	for _, e := range a.edits {
		if named[e.Name] {
			return nil, scope, refusal.New(kerr.InvalidRequest, "the request names the property %q more than once", e.Name)
		}
		named[e.Name] = true
		if err := applyEdit(e, command.To, scope, inForce); err != nil {
			return nil, scope, err
		}
	}
	if scope == settings.OfTopic && metadata.IsInternal(a.name) && command.To["cleanup.policy"] != "compact" {
		return nil, scope, refusal.New(kerr.InvalidConfig, "%s must keep cleanup.policy=compact, or retention would remove what it holds", a.name)
	}
	return command, scope, checkProperties(scope, command.To)
}

// find returns a command for the resource that lacks only To.
func (r resource) find(image *metadata.Image) (*metadata.ChangeConfigs, settings.Scope, error) {
	switch {
	case r.kind == kmsg.ConfigResourceTypeBroker && r.name == "":
		return &metadata.ChangeConfigs{Broker: metadata.AllBrokers, From: image.BrokerConfigs[metadata.AllBrokers]}, settings.OfCluster, nil
	case r.kind == kmsg.ConfigResourceTypeBroker:
		id, err := strconv.ParseUint(r.name, 10, 31)
		if _, known := image.Brokers[int32(id)]; err != nil || !known {
			return nil, 0, refusal.New(kerr.InvalidRequest, "the cluster has no broker %q", r.name)
		}
		return &metadata.ChangeConfigs{Broker: int32(id), From: image.BrokerConfigs[int32(id)]}, settings.OfBroker, nil
	case r.kind != kmsg.ConfigResourceTypeTopic:
		return nil, 0, errNoProperties(r.kind)
	case r.name == "":
		return nil, 0, refusal.New(kerr.InvalidRequest, "name a topic; the defaults for all topics are properties of the brokers")
	}
	if err := metadata.CheckName(r.name); err != nil {
		return nil, 0, err
	}
	topic, err := findTopic(image, r.name)
	if err != nil {
		return nil, 0, err
	}
	return &metadata.ChangeConfigs{Topic: topic.ID, From: topic.Configs}, settings.OfTopic, nil
}

func applyEdit(e edit, set map[string]string, scope settings.Scope, inForce *settings.Broker) error {
	if err := scope.CheckName(e.Name); err != nil {
		return refusal.New(kerr.InvalidConfig, "%v", err)
	}
	switch {
	case e.Op == kmsg.IncrementalAlterConfigOpDelete:
		delete(set, e.Name)
	case e.Value == nil:
		return refusal.New(kerr.InvalidRequest, "the property %q has no value", e.Name)
	case e.Op == kmsg.IncrementalAlterConfigOpSet:
		set[e.Name] = strings.TrimSpace(*e.Value)
	case e.Op == kmsg.IncrementalAlterConfigOpAppend, e.Op == kmsg.IncrementalAlterConfigOpSubtract:
		items, err := inForce.Items(scope, set, e.Name)
		if err != nil {
			return refusal.New(kerr.InvalidConfig, "%v", err)
		}
		set[e.Name] = editList(items, settings.SplitList(*e.Value), e.Op == kmsg.IncrementalAlterConfigOpAppend)
	default:
		return refusal.New(kerr.InvalidRequest, "there is no operation %d", e.Op)
	}
	return nil
}

// editList appends the given items that the list lacks, or subtracts them all.
func editList(items, given []string, appending bool) string {
	skip := map[string]bool{}
	if !appending {
		for _, item := range given {
			skip[item] = true
		}
	}
	var kept []string
	for _, item := range slices.Concat(items, given) {
		if !skip[item] {
			skip[item], kept = true, append(kept, item)
		}
	}
	return strings.Join(kept, ",")
}

// checkProperties has Kafka's codes, which differ between topics and brokers.
func checkProperties(scope settings.Scope, set map[string]string) error {
	code := kerr.InvalidRequest
	if scope == settings.OfTopic {
		code = kerr.InvalidConfig
	}
	if len(set) > settings.MaxProperties {
		return refusal.New(code, "at most %d properties can be set", settings.MaxProperties)
	}
	for _, problem := range scope.Check(set) {
		if !problem.Warning {
			return refusal.New(code, "%s", problem.Message)
		}
	}
	return nil
}

// report logs names and no values, which may be secrets. The reply has no room for a warning.
func (r resource) report(logger *slog.Logger, made *metadata.ChangeConfigs, scope settings.Scope) {
	switch scope {
	case settings.OfTopic:
		logger = logger.With("topic", r.name)
	case settings.OfBroker:
		logger = logger.With("broker", r.name)
	case settings.OfCluster:
		logger = logger.With("broker", "all")
	}
	set, deleted := maps.Clone(made.To), maps.Clone(made.From)
	maps.DeleteFunc(set, func(name, value string) bool { was, ok := made.From[name]; return ok && was == value })
	maps.DeleteFunc(deleted, func(name, _ string) bool { _, kept := made.To[name]; return kept })
	if len(set)+len(deleted) > 0 {
		logger.Info("changed properties", "set", slices.Sorted(maps.Keys(set)), "deleted", slices.Sorted(maps.Keys(deleted)))
	}
	for _, problem := range scope.Check(set) {
		if problem.Warning {
			logger.Warn(problem.Message)
		}
	}
}
