package main

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	churnPollGap = 100 * time.Millisecond
	// electedLine is what a broker logs when it becomes the controller.
	electedLine = "this broker is now the controller"
)

// isrLine matches what every broker logs when the ISR of so many partitions changes.
var isrLine = regexp.MustCompile(`replicas have (?:left|joined) the ISR".* count=(\d+)`)

// A churn counts what changed in a cluster.
type churn struct {
	last                                  view
	leaderEpochs, controllers, isrChanges int
}

func (c *churn) elections() int { return c.leaderEpochs + c.controllers }

// observe counts the changes since the last view. An epoch's rise counts in full, so no election of
// a leader can hide between two views.
func (c *churn) observe(v view) {
	if v.controller < 0 {
		v.controller = c.last.controller // an election is under way, and counts when it ends
	}
	if v.controller != c.last.controller {
		c.controllers++
	}
	for i, p := range v.partitions {
		c.leaderEpochs += int(p.epoch - c.last.partitions[i].epoch)
		if !slices.Equal(p.isr, c.last.partitions[i].isr) {
			c.isrChanges++
		}
	}
	c.last = v
}

// watchChurn begins to count in a new cluster.
func (c *cluster) watchChurn(ctx context.Context) (*churn, error) {
	first, err := c.awaitSettled(ctx)
	if err != nil {
		return nil, err
	}
	logs, err := c.newLogs()
	if err == nil && !strings.Contains(logs, electedLine) {
		err = errors.New("no broker has logged \"" + electedLine + "\", so elections cannot be counted")
	}
	return &churn{last: first}, err
}

// follow observes one member's views until the end.
func (c *churn) follow(ctx context.Context, m *member, end time.Time) error {
	for time.Now().Before(end) {
		if err := sleep(ctx, churnPollGap); err != nil {
			return err
		}
		v, err := m.view(ctx)
		if err != nil {
			return err
		}
		c.observe(v)
	}
	return nil
}

// observeLogs adds what views miss, such as a controller's own return or a follower's brief absence,
// from the logs of all members.
func (c *churn) observeLogs(logs string) {
	c.controllers = max(c.controllers, strings.Count(logs, electedLine))
	logged := 0
	for _, match := range isrLine.FindAllStringSubmatch(logs, -1) {
		count, _ := strconv.Atoi(match[1]) // it is digits
		logged += count
	}
	c.isrChanges = max(c.isrChanges, (logged+clusterSize-1)/clusterSize)
}
