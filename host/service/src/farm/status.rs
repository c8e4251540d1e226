//! A farm's nodes and queue, as `proofrack status` shows them.

use super::NatsError;
use super::members::Member;
use super::streams::{Farm, Lane};
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use std::collections::BTreeMap;

struct LaneDepth {
    queued: u64,
    running: u64,
}

impl Farm {
    /// The nodes, and the jobs in each lane that has any.
    pub(super) async fn status(&self) -> Result<Value, NatsError> {
        let (nodes, depths) = (self.members().await?, self.lane_depths().await?);
        let keys = nodes.iter().flat_map(|node| node.keys.iter());
        let names: BTreeMap<_, _> = keys.map(|key| (&key.digest, &key.name)).collect();
        let (mut lanes, mut queued, mut running) = (Vec::new(), 0, 0);
        for (name, depth) in depths.iter().filter(|(_, depth)| depth.queued + depth.running > 0) {
            let Some(lane) = Lane::parse(name) else { continue };
            (queued, running) = (queued + depth.queued, running + depth.running);
            lanes.push(json!({
                "key": names.get(&lane.digest),
                "digest": lane.digest,
                "priority": lane.priority,
                "format": lane.version,
                "queued": depth.queued,
                "running": depth.running,
            }));
        }
        let nodes = Vec::from_iter(nodes.iter().map(Member::to_json));
        Ok(json!({ "nodes": nodes, "queue": { "queued": queued, "running": running, "lanes": lanes } }))
    }

    /// By the lanes' names.
    async fn lane_depths(&self) -> Result<BTreeMap<String, LaneDepth>, NatsError> {
        // A lane has no consumer until a node first pulls from it, and until then all that it holds is queued.
        let occupied = self.occupied_lanes().await?.into_iter();
        let mut depths = BTreeMap::from_iter(
            occupied.map(|(lane, queued)| (lane.name(), LaneDepth { queued, running: 0 })),
        );
        let queue = self.context.get_stream_no_info(self.names.queue_stream()).await?;
        for consumer in queue.consumers().try_collect::<Vec<_>>().await? {
            let depth = LaneDepth { queued: consumer.num_pending, running: consumer.num_ack_pending as u64 };
            depths.insert(consumer.name, depth);
        }
        Ok(depths)
    }
}
