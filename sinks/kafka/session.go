package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/internal/backlog"
)

const (
	startingSession = "starting to send exactly once"
	committing      = "committing a transaction"
	bookmarkVersion = 1
)

// bookmark is what a transaction commits beside its records, as an offset and its metadata.
type bookmark struct {
	Version int    `json:"version"`
	Serial  uint64 `json:"serial"` // counts commits, and so finds the last where position_topic has changed
	Channel string `json:"channel"`
	Index   uint64 `json:"index"`
	CRC     uint32 `json:"crc"`
	Tag     string `json:"tag"` // of the transaction, for the files of refused topics
}

// next keeps the position if at is zero, as for a transaction of events that have waited on disk.
func (b bookmark) next(channel string, at component.Position, tag string) bookmark {
	b.Version, b.Serial, b.Tag = bookmarkVersion, b.Serial+1, tag
	if at.Index > 0 {
		b.Channel, b.Index, b.CRC = channel, at.Index, at.CRC
	}
	return b
}

func (s *settings) positionTopic() string { return cmp.Or(s.PositionTopic, s.fixedTopic()) }

// markOf returns an offset on the position topic, with a struct of plain fields as its metadata.
func (s *settings) markOf(offset uint64, metadata any) kafkaclient.Mark {
	text, _ := json.Marshal(metadata)
	return kafkaclient.Mark{Partition: kafkaclient.Partition{Topic: s.positionTopic()}, Offset: int64(offset), Metadata: string(text)}
}

// runExactlyOnce runs one session after another.
func (s *sink) runExactlyOnce(ctx context.Context, in component.Intake) error {
	s.env.Log.Info("sending exactly once", "transactional_id", s.owner.ID, "position_topic", s.positionTopic())
	pace, began := retry.NewBackOff(), time.Now()
	for {
		txn, files, err := s.startSession(ctx)
		activity := startingSession
		if err == nil {
			s.troubles.report(startingSession, nil)
			activity, err = committing, s.runSession(ctx, in, files, txn)
			if !txn.committedAt.IsZero() {
				pace.Reset()
			}
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errOutgrown):
			continue
		case !errors.As(err, new(doubt)):
			return err
		case !creating(err) || time.Since(began) > creationGrace:
			s.troubles.fail(activity, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pace.NextBackOff()):
		}
	}
}

// startSession takes the transactional id, and moves the channel and the waiting files to where Kafka has committed.
func (s *sink) startSession(ctx context.Context) (*transactor, []backlog.File, error) {
	defer s.cluster.Close()
	if err := s.checkEntitled(ctx); err != nil {
		return nil, nil, err
	}
	if err := s.stakeClaim(ctx, s.cluster); err != nil {
		return nil, nil, err
	}
	cluster := s.cluster.Clone()
	defer cluster.Close() // it connects again when the session needs it
	session, err := cluster.NewSession(ctx, s.owner.ID, s.TransactionTimeout)
	if err != nil {
		return nil, nil, doubt{err}
	}
	last, err := s.resume(ctx, map[string][]int32{s.positionTopic(): {0}})
	if err != nil {
		return nil, nil, err
	}
	files, err := s.backlog.List()
	if err == nil {
		files, err = backlog.Resolve(files, last.Tag)
	}
	if err != nil {
		return nil, nil, doubt{err}
	}
	return &transactor{session: session, last: last}, files, nil
}

// checkEntitled keeps a copy that can't go on from fencing the one that can.
func (s *sink) checkEntitled(ctx context.Context) error {
	topic := s.positionTopic()
	layout, err := s.cluster.LayoutCreating(ctx, topic)
	if err = cmp.Or(err, layout.Refused[topic]); err != nil {
		s.cluster.Rotate()
		return doubt{fmt.Errorf("looking up topic %s: %w", topic, err)}
	}
	if err := s.checkClaim(ctx, s.cluster); err != nil {
		return err
	}
	_, err = s.resume(ctx, nil)
	return err
}

// resume moves the channel past the last bookmark in Kafka, and returns that.
func (s *sink) resume(ctx context.Context, stable map[string][]int32) (last bookmark, err error) {
	marks, err := s.cluster.Marks(ctx, s.owner.ID, stable)
	if err != nil {
		return last, doubt{fmt.Errorf("read the position in group %s: %w", s.owner.ID, err)}
	}
	for _, mark := range marks {
		var b bookmark
		if json.Unmarshal([]byte(mark.Metadata), &b) == nil && b.Serial > last.Serial {
			last = b
		}
	}
	if last.Version > bookmarkVersion {
		return last, fmt.Errorf("the position in group %s was written by a newer release", s.owner.ID)
	}
	if err := s.keepAdded(last.Tag); err != nil {
		return last, doubt{err}
	}
	if last.Channel != s.env.Journal.ID() {
		return last, nil
	}
	if err := s.env.Journal.SkipTo(component.Position{Index: last.Index, CRC: last.CRC}); err != nil {
		return last, s.owner.explain(fmt.Errorf("another copy of this data directory has sent under transactional id %s: %w", s.owner.ID, err))
	}
	return last, nil
}

// keepAdded durably unmarks the files that a committed transaction added. They are the only copy once the channel has
// moved on, and Kafka may forget the tag. Other marks stay, since a later transaction may still be open.
func (s *sink) keepAdded(tag string) error {
	files, err := s.backlog.List()
	if err == nil {
		_, err = backlog.KeepAll(slices.DeleteFunc(files, func(f backlog.File) bool {
			return f.Pending() && filepath.Ext(f.Path()) != ".added-"+tag
		}))
	}
	return err
}

func (s *sink) runSession(ctx context.Context, in component.Intake, files []backlog.File, txn *transactor) error {
	defer txn.session.Close()
	group, running := errgroup.WithContext(ctx)
	watched := s.cluster.Clone()
	group.Go(func() error { return s.watchClaim(running, watched) })
	group.Go(func() error { return s.produce(running, in, files, txn) })
	err := group.Wait()
	if txn.openedAt.IsZero() {
		return err
	}
	s.env.Status.Count("interrupted_transactions", 1)
	if !errors.As(err, new(doubt)) {
		// No new session follows to abort it, and until then it holds up the topics' read_committed consumers.
		aborting, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		_ = txn.session.Abort(aborting) // else its timeout does
	} else if age := time.Since(txn.openedAt); age > s.TransactionTimeout {
		err = fmt.Errorf("it was open for %v, longer than transaction_timeout: %w", age.Round(time.Second), err)
	}
	return err
}
