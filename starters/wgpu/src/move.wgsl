// The program's own shader. A particle that leaves the unit square comes back on the other side.

struct Particle {
    position: vec2f,
    velocity: vec2f,
}

@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;

@compute @workgroup_size(64)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&particles) {
        let particle = particles[id.x];
        particles[id.x].position = fract(particle.position + particle.velocity);
    }
}
