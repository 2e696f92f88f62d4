package kafka

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/kafkaclient"
)

const (
	ownerVersion = 1
	// claimPoll is how soon a sink with nothing to send learns that it is fenced.
	claimPoll = 5 * time.Second
	// claimRenewal keeps a claim from expiring, as offsets do.
	claimRenewal = time.Hour
)

// owner is a data directory's title to a transactional id.
//
// Kafka refuses a producer whose transaction timed out as it does one whose id another has taken.
// InitProducerId with the old epoch can tell which, but it aborts the other's open transaction. So
// each run stakes a claim, as an offset of a group of its own, before it takes the id.
// A later claim than ours means that another copy of the data directory has run, and anything else
// that we may take the id again.
type owner struct {
	Version int    `json:"version"`
	ID      string `json:"transactional_id"`
	Claim   claim  `json:"claim"`
	// FencedBy lasts when the other's claim has expired.
	FencedBy *claim `json:"fenced_by,omitempty"`

	path   string
	staked bool // Claim is of this run
}

// claim is one run of the agent.
type claim struct {
	Run   uint64    `json:"run"`
	Token string    `json:"token"`
	Host  string    `json:"host"`
	Time  time.Time `json:"time"`
}

func loadOwner(stateDir string) (*owner, error) {
	o := &owner{path: filepath.Join(stateDir, "owner.json")}
	data, err := os.ReadFile(o.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		o.Version, o.ID = ownerVersion, "millrace-"+rand.Text()
		return o, o.save()
	case err != nil:
		return nil, err
	}
	switch err := json.Unmarshal(data, o); {
	case o.Version > ownerVersion:
		return nil, fmt.Errorf("%s was written by a newer release: format %d, where this one reads %d", o.path, o.Version, ownerVersion)
	case err != nil || o.ID == "":
		return nil, fmt.Errorf("%s is damaged: restore it, or delete it for a new transactional id, which may repeat the last transaction", o.path)
	case o.FencedBy != nil:
		return nil, o.fenced()
	}
	return o, nil
}

func (o *owner) save() error {
	data, err := json.Marshal(o)
	if err == nil {
		err = durable.MkdirAll(filepath.Dir(o.path))
	}
	if err != nil {
		return err
	}
	return durable.WriteFile(o.path, append(data, '\n'))
}

func (o *owner) group() string { return o.ID + "-owner" }

func (o *owner) fenced() error {
	return o.explain(fmt.Errorf("another copy of this data directory took transactional id %s, on host %q at %s",
		o.ID, o.FencedBy.Host, o.FencedBy.Time.Format(time.RFC3339)))
}

func (o *owner) explain(cause error) error {
	return fmt.Errorf("fenced: %w. This copy stays stopped, or the two would repeat each other's events. "+
		"To run it all the same, under an id of its own, delete %s; what its channel holds is then sent, even if the other copy has sent it",
		cause, o.path)
}

// checkClaim returns an error that is no doubt if another copy has the id.
func (s *sink) checkClaim(ctx context.Context, cluster *kafkaclient.Cluster) error {
	o := s.owner
	marks, err := cluster.Marks(ctx, o.group(), nil)
	if err != nil {
		return doubt{fmt.Errorf("read group %s: %w", o.group(), err)}
	}
	for _, mark := range marks {
		var c claim
		if json.Unmarshal([]byte(mark.Metadata), &c) == nil && c.Run >= o.Claim.Run && c.Token != o.Claim.Token {
			o.FencedBy = &c
			return errors.Join(o.fenced(), o.save())
		}
	}
	return nil
}

// stakeClaim follows a checkClaim that passed. The claim is on disk before Kafka can have it.
func (s *sink) stakeClaim(ctx context.Context, cluster *kafkaclient.Cluster) error {
	if !s.owner.staked {
		next := *s.owner
		host, _ := os.Hostname() // only for the other's message
		next.Claim, next.staked = claim{next.Claim.Run + 1, rand.Text(), host, time.Now().UTC()}, true
		if err := next.save(); err != nil {
			return doubt{err}
		}
		*s.owner = next
	}
	as := kafkaclient.Membership{Group: s.owner.group(), Generation: -1}
	if err := cluster.CommitMarks(ctx, as, kafkaclient.RequestTimeout, s.markOf(s.owner.Claim.Run, s.owner.Claim)); err != nil {
		return doubt{fmt.Errorf("write to group %s: %w", as.Group, err)}
	}
	return nil
}

// watchClaim returns when ctx ends or another copy has the id. Brokers that fail are for the producer to report.
func (s *sink) watchClaim(ctx context.Context, cluster *kafkaclient.Cluster) error {
	defer cluster.Close()
	for renewedAt := time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(claimPoll):
		}
		err := s.checkClaim(ctx, cluster)
		if err != nil && !errors.As(err, new(doubt)) {
			return err
		}
		if err == nil && time.Since(renewedAt) > claimRenewal && s.stakeClaim(ctx, cluster) == nil {
			renewedAt = time.Now()
		}
	}
}
