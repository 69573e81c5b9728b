//! Scatter on the Vulkan device, queue and buffers behind an ordinary wgpu device. The guide quotes the
//! first three functions.

use std::error::Error;

use ash::vk::Handle;
use omnatomic_check::Suite;
use omnatomic_launch::{Buffer, Device, VulkanHandles};
use omnatomic_scatter::{DeviceArray, Options, Reduction, Scatter};
use omnatomic_wgpu_rig::{read, request};
use wgpu::hal::api::Vulkan;
use wgpu::util::{BufferInitDescriptor, DeviceExt};
use wgpu::{BufferUsages as Usage, Features};

/// # Safety
/// `wgpu` outlives the result, and no other thread uses its queue.
unsafe fn borrow_device(wgpu: &wgpu::Device) -> omnatomic_launch::Result<Device> {
    let hal = unsafe { wgpu.as_hal::<Vulkan>() }.expect("wgpu runs on Vulkan");
    let instance = hal.shared_instance();
    let handles = VulkanHandles {
        get_instance_proc_addr: instance.entry().static_fn().get_instance_proc_addr as _,
        instance: instance.raw_instance().handle().as_raw(),
        api_version: instance.instance_api_version(),
        physical_device: hal.raw_physical_device().as_raw(),
        device: hal.raw_device().handle().as_raw(),
        features: &[],
        queue_family: hal.queue_family_index(),
        queue: hal.raw_queue().as_raw(),
        queue_lock: None,
    };
    unsafe { Device::borrow_vulkan(&handles) }
}

/// # Safety
/// `wgpu` is a buffer of that device. It has the usages `STORAGE`, `COPY_SRC` and `COPY_DST`, wgpu has
/// written all of it, and it outlives the result and the work that uses it.
unsafe fn borrow_buffer<T: bytemuck::Pod>(
    device: &Device,
    wgpu: &wgpu::Buffer,
) -> omnatomic_launch::Result<Buffer<T>> {
    let raw = unsafe { wgpu.as_hal::<Vulkan>().expect("it is live").raw_handle() };
    let len = wgpu.size() as usize / size_of::<T>();
    unsafe { device.borrow_vulkan_buffer(raw.as_raw(), 0, len) }
}

/// # Safety
/// As for `borrow_buffer`.
unsafe fn sum_by_index(
    device: &Device,
    [index, values, sums]: [&wgpu::Buffer; 3],
) -> Result<(), Box<dyn Error>> {
    let index = DeviceArray::from(unsafe { borrow_buffer::<u32>(device, index) }?);
    let values = DeviceArray::from(unsafe { borrow_buffer::<f32>(device, values) }?);
    let mut sums = DeviceArray::from(unsafe { borrow_buffer::<f32>(device, sums) }?);
    Scatter::on(device)?.reduce(Reduction::Sum, &index, &values, &mut sums, &Options::new())?;
    Ok(())
}

#[test]
fn scatter_reads_and_writes_wgpus_buffers() -> Result<(), Box<dyn Error>> {
    let (wgpu, queue) = request(Features::empty());
    let upload = |contents: &[u8]| {
        wgpu.create_buffer_init(&BufferInitDescriptor {
            label: None,
            contents,
            usage: Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST,
        })
    };
    let bins = Vec::from_iter((0..3000_u32).map(|n| n * n % 5));
    let numbers = Vec::from_iter((0..3000).map(|n| n as f32));
    let index = upload(bytemuck::cast_slice(&bins));
    let values = upload(bytemuck::cast_slice(&numbers));
    let sums = upload(&[0xff; 4 * 5]);
    // wgpu holds uploads back until its next submission.
    queue.submit([]);

    // SAFETY: wgpu's objects were declared first, and so are dropped last. The buffers are written.
    unsafe { sum_by_index(&borrow_device(&wgpu)?, [&index, &values, &sums]) }?;

    let mut expected = [0.0_f32; 5];
    (bins.iter().zip(&numbers)).for_each(|(&bin, number)| expected[bin as usize] += number);
    assert_eq!(
        read(&wgpu, &queue, &sums),
        bytemuck::cast_slice::<_, u8>(&expected)
    );
    Ok(())
}

/// wgpu enables neither the Vulkan memory model nor null descriptors, so the launcher amends each module.
#[test]
fn scatter_passes_its_rows_on_wgpus_device() -> omnatomic_launch::Result<()> {
    let (wgpu, _queue) = request(Features::empty());
    // SAFETY: `wgpu` is dropped last, and is not used meanwhile.
    let device = unsafe { borrow_device(&wgpu) }?;
    for rows in ["buffers", "scatter"] {
        let report = Suite::new(&device).only(rows).run();
        assert!(report.passed, "{report}");
    }
    Ok(())
}
