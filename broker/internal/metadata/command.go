package metadata

import (
	"cmp"
	"errors"
)

// Command is one change to the metadata. Exactly one field is set. Whatever is random is chosen
// by the proposer, so that every member applies a command alike.
type Command struct {
	AdmitBroker    *AdmitBroker    `json:"admit_broker,omitempty"`
	RegisterBroker *RegisterBroker `json:"register_broker,omitempty"`
	FenceBroker    *Session        `json:"fence_broker,omitempty"`
	UnfenceBroker  *Session        `json:"unfence_broker,omitempty"`
	StopBroker     *Session        `json:"stop_broker,omitempty"`
	RemoveBroker   *RemoveBroker   `json:"remove_broker,omitempty"`
	TakeOver       *TakeOver       `json:"take_over,omitempty"`

	CreateTopic   *CreateTopic   `json:"create_topic,omitempty"`
	DeleteTopic   *DeleteTopic   `json:"delete_topic,omitempty"`
	AddPartitions *AddPartitions `json:"add_partitions,omitempty"`

	ChangeISRs   *ChangeISRs   `json:"change_isrs,omitempty"`
	ElectLeaders *ElectLeaders `json:"elect_leaders,omitempty"`
	MoveReplicas *MoveReplicas `json:"move_replicas,omitempty"`

	ChangeConfigs      *ChangeConfigs      `json:"change_configs,omitempty"`
	SetDefaults        *Defaults           `json:"set_defaults,omitempty"`
	ReserveProducerIDs *ReserveProducerIDs `json:"reserve_producer_ids,omitempty"`

	ChangeACLs *ChangeACLs `json:"change_acls,omitempty"`
	ChangeUser *ChangeUser `json:"change_user,omitempty"`
}

// ConcernsBrokers reports whether the command changes a broker's record, and needs no topic to do so.
func (c Command) ConcernsBrokers() bool {
	return c.AdmitBroker != nil || c.RegisterBroker != nil || c.TakeOver != nil || cmp.Or(c.FenceBroker, c.UnfenceBroker, c.StopBroker) != nil
}

// ReserveProducerIDs gives its proposer the Count ids below the resulting NextProducerID.
type ReserveProducerIDs struct {
	Count int64 `json:"count"`
	From  int64 `json:"from,omitempty"` // no id is lower
}

// Apply returns the image that follows the command at index of the Raft log. If the command is
// refused, only the index has changed.
func (im *Image) Apply(c Command, index uint64) (*Image, error) {
	next := im.draft()
	next.Index = index
	err := next.apply(c)
	if err != nil {
		*next = *im
		next.Index = index
	}
	return next, err
}

func (im *Image) apply(c Command) error {
	switch {
	case c.AdmitBroker != nil:
		return im.admitBroker(c.AdmitBroker)
	case c.RegisterBroker != nil:
		return im.registerBroker(c.RegisterBroker)
	case c.FenceBroker != nil:
		return im.inSession(*c.FenceBroker, im.fence)
	case c.UnfenceBroker != nil:
		return im.inSession(*c.UnfenceBroker, im.unfence)
	case c.StopBroker != nil:
		return im.inSession(*c.StopBroker, im.stop)
	case c.RemoveBroker != nil:
		return im.removeBroker(c.RemoveBroker.ID)
	case c.TakeOver != nil:
		im.takeOver(c.TakeOver)
	case c.CreateTopic != nil:
		return im.createTopic(c.CreateTopic)
	case c.DeleteTopic != nil:
		return im.deleteTopic(c.DeleteTopic)
	case c.AddPartitions != nil:
		return im.addPartitions(c.AddPartitions)
	case c.ChangeISRs != nil:
		return im.inSession(c.ChangeISRs.From, func(b Broker) { im.changeISRs(b.ID, c.ChangeISRs.Changes) })
	case c.ElectLeaders != nil:
		im.electLeaders(c.ElectLeaders)
	case c.MoveReplicas != nil:
		return im.moveReplicas(c.MoveReplicas.Moves)
	case c.ChangeConfigs != nil:
		return im.changeConfigs(c.ChangeConfigs)
	case c.SetDefaults != nil:
		im.Defaults = *c.SetDefaults
		im.settleAll()
	case c.ReserveProducerIDs != nil:
		im.NextProducerID = max(im.NextProducerID, c.ReserveProducerIDs.From) + c.ReserveProducerIDs.Count
	case c.ChangeACLs != nil:
		return im.changeACLs(c.ChangeACLs)
	case c.ChangeUser != nil:
		return im.changeUser(c.ChangeUser)
	default:
		return errors.New("the metadata command is empty")
	}
	return nil
}
