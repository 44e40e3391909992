//! Dominators by the semi-NCA algorithm, without recursion.

use super::{Cfg, NodeId};

/// A node by its depth-first preorder number. Number 0 is the virtual root.
#[derive(Clone, Copy, Debug, Default)]
struct Vertex {
    node: NodeId,
    ancestor: usize,
    /// The least semidominator on the compressed path to `ancestor`.
    least: usize,
    semi: usize,
    idom: usize,
    subtree: u32,
    next_child: u32,
}

#[derive(Debug, Default)]
pub(super) struct Workspace {
    vertices: Vec<Vertex>,
    numbers: Vec<usize>,
    stack: Vec<(NodeId, usize)>,
    path: Vec<usize>,
}

impl Workspace {
    /// Fills in `idom`, `region` and `dominated` of each reachable node.
    pub fn compute(&mut self, cfg: &mut Cfg) {
        self.number(cfg);
        let count = self.vertices.len();
        for vertex in (1..count).rev() {
            let mut semi = self.vertices[vertex].idom;
            if semi != 0 {
                for &pred in cfg.preds(self.vertices[vertex].node) {
                    semi = semi.min(self.evaluate(self.numbers[pred], vertex));
                }
            }
            self.vertices[vertex].semi = semi;
            self.vertices[vertex].least = semi;
        }
        for vertex in 1..count {
            while self.vertices[vertex].idom > self.vertices[vertex].semi {
                self.vertices[vertex].idom = self.vertices[self.vertices[vertex].idom].idom;
            }
        }
        for vertex in (1..count).rev() {
            let Vertex { idom, subtree, .. } = self.vertices[vertex];
            self.vertices[idom].subtree += subtree;
        }
        for vertex in 1..count {
            let Vertex { node, idom, subtree, .. } = self.vertices[vertex];
            let start = self.vertices[idom].next_child;
            self.vertices[idom].next_child += subtree;
            self.vertices[vertex].next_child = start + 1;
            let above = (idom != 0).then(|| self.vertices[idom].node);
            cfg.nodes[node].region = above.map_or(node, |above| cfg.nodes[above].region);
            cfg.nodes[node].idom = above;
            cfg.nodes[node].dominated = start..start + subtree;
        }
    }

    /// Numbers the nodes. Edges into labels are left out: the root's edge makes them irrelevant.
    fn number(&mut self, cfg: &Cfg) {
        self.vertices.clear();
        self.vertices.push(Vertex::default());
        self.numbers.clear();
        self.numbers.resize(cfg.nodes.len(), 0);
        let roots = (0..cfg.nodes.len()).filter(|&node| node == 0 || cfg.nodes[node].is_label);
        self.stack.extend(roots.map(|root| (root, 0)));
        while let Some((node, parent)) = self.stack.pop() {
            if self.numbers[node] != 0 {
                continue;
            }
            let number = self.vertices.len();
            self.numbers[node] = number;

            self.vertices.push(Vertex {
                node,
                ancestor: parent,
                least: number,
                semi: number,
                idom: parent,
                subtree: 1,
                next_child: 0,
            });
            let succs = cfg.succs(node).iter().filter(|&&succ| !cfg.nodes[succ].is_label);
            self.stack.extend(succs.map(|&succ| (succ, number)));
        }
    }

    /// The least semidominator among `vertex` and its ancestors numbered above `limit`.
    fn evaluate(&mut self, vertex: usize, limit: usize) -> usize {
        if vertex <= limit {
            return vertex;
        }
        let mut top = vertex;
        while self.vertices[top].ancestor > limit {
            self.path.push(top);
            top = self.vertices[top].ancestor;
        }
        while let Some(below) = self.path.pop() {
            let above = self.vertices[top];
            self.vertices[below].least = self.vertices[below].least.min(above.least);
            self.vertices[below].ancestor = above.ancestor;
            top = below;
        }
        self.vertices[vertex].least
    }
}
