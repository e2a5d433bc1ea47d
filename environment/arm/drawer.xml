<mujoco model="drawer">
  <include file="panda.xml"/>
  <option timestep="0.016666666666666666"/>
  <worldbody>
    <body name="cabinet" mocap="true">
      <geom type="box" size="0.27 0.25 0.415" pos="0.02 0 0.415" contype="0" conaffinity="1" rgba="0.8 0.7 0.55 1"/>
      <!-- Its origin is the middle of the handle. -->
      <body name="object" pos="-0.33 0 0.72">
        <joint name="drawer" type="slide" axis="-1 0 0" range="0 0.42" damping="2"/>
        <geom type="capsule" size="0.01" fromto="0 -0.08 0 0 0.08 0" mass="0.1" contype="0" conaffinity="1"
              rgba="0.91 0.47 0.18 1"/>
        <geom class="drawn" type="capsule" size="0.006" fromto="0 -0.07 0 0.06 -0.07 0" rgba="0.91 0.47 0.18 1"/>
        <geom class="drawn" type="capsule" size="0.006" fromto="0 0.07 0 0.06 0.07 0" rgba="0.91 0.47 0.18 1"/>
        <geom name="tray" type="box" size="0.24 0.21 0.07" pos="0.3 0 0" mass="0.7" contype="0" conaffinity="1"
              rgba="0.92 0.85 0.73 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
