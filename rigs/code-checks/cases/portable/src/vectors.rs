//! The steps of a simulation, in glam's types and in nalgebra's.

use omnatomic_kernel::{kernel, math::Float};

kernel! {
    pub fn glam_vectors<64>(_at: Invocation, time: f32, state: &mut [glam::Vec4; 2]) {
        let position = state[0].truncate();
        let velocity = state[1].truncate();
        let cell = position.floor().as_ivec3().clamp(glam::IVec3::ZERO, glam::IVec3::splat(63));
        let swirl = position.cross(velocity).normalize_or_zero() * velocity.length();
        let turned = glam::Quat::from_rotation_z(time) * swirl.lerp(cell.as_vec3(), 0.5);
        state[1] = turned.min(velocity).extend(0.0) * (-position.length_squared().sqrt()).exp();
    }

    pub fn glam_matrices<64>(_at: Invocation, time: f32, columns: &mut [f32; 9]) {
        let strain = glam::Mat3::from_cols_array(columns);
        let rotation = (strain + strain.inverse().transpose()) * 0.5;
        let stretch = glam::Mat3::from_diagonal(glam::Vec3::splat(strain.determinant().ln()));
        let moved = glam::Mat4::from_mat3(rotation).transform_point3(strain.x_axis);
        let plane = glam::Mat2::from_angle(time) * moved.truncate();
        *columns = (rotation * stretch * plane.x).to_cols_array();
    }
}

#[cfg(feature = "nalgebra")]
kernel! {
    pub fn nalgebra_vectors<64>(_at: Invocation, time: f32, state: &mut [nalgebra::Vector3<f32>; 2]) {
        let [position, velocity] = *state;
        let swirl = position.cross(&velocity).normalize() * position.dot(&velocity);
        let turn = nalgebra::UnitQuaternion::from_scaled_axis(velocity * time);
        state[1] = turn * swirl + position.map(Float::floor);
    }

    pub fn nalgebra_matrices<64>(_at: Invocation, time: f32, strain: &mut nalgebra::Matrix3<f32>) {
        let inverse = strain.try_inverse().unwrap_or_else(nalgebra::Matrix3::identity);
        let svd = strain.svd_unordered(true, true);
        let rotation = svd.u.unwrap() * svd.v_t.unwrap();
        *strain = rotation * inverse.transpose() * strain.determinant().ln() * time;
    }
}

#[cfg(feature = "wide-math")]
kernel! {
    pub fn wide_math<64>(_at: Invocation, x: f32, out: &mut f32) {
        *out = f64::from(x).exp() as f32;
    }
}
